//! Brings a journal of any released format up to the present one.
//!
//! A new journal takes the same steps as an old one, so the two cannot differ. Each step commits
//! together with its number, so a crash leaves one format or the next.

mod format_1;

use std::path::Path;

use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::error::{Code, Failure};

/// Entry `n` turns format `n` into format `n + 1`. Format 0 is an empty database.
const STEPS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql"), include_str!("3.sql")];

/// `versions` is the folder of that name in the journal's.
pub(super) fn migrate(connection: &mut Connection, versions: &Path) -> Result<(), Failure> {
    apply(connection, STEPS, |transaction, format| match format {
        2 => format_1::move_versions(transaction, versions),
        _ => Ok(()),
    })
}

fn format_of(connection: &Connection) -> Result<usize, Failure> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize)
}

/// `prepare` does what SQL cannot, ahead of the step that leaves a format.
fn apply(
    connection: &mut Connection,
    steps: &[&str],
    prepare: impl Fn(&Transaction<'_>, usize) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut format = format_of(connection)?;
    if format == 0 {
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
    }
    while format < steps.len() {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have taken this step while we waited for the lock.
        if format_of(&transaction)? == format {
            prepare(&transaction, format)?;
            transaction.execute_batch(steps[format])?;
            transaction.pragma_update(None, "user_version", format as u32 + 1)?;
        }
        transaction.commit()?;
        format = format_of(connection)?;
    }
    if format > steps.len() {
        let message = format!("it has format {format}, from a newer saferoot; upgrade to use it");
        return Err(Failure::new(Code::Journal, message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Connection, Failure, format_of};

    fn apply(connection: &mut Connection, steps: &[&str]) -> Result<(), Failure> {
        super::apply(connection, steps, |_, _| Ok(()))
    }

    const FIRST: &str = "CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept');";

    #[test]
    fn only_the_missing_steps_are_taken() {
        let mut connection = Connection::open_in_memory().unwrap();
        apply(&mut connection, &[FIRST]).unwrap();
        apply(&mut connection, &[FIRST, "ALTER TABLE notes ADD COLUMN mark DEFAULT 7"]).unwrap();
        let row: (String, i64) = connection.query_row("SELECT * FROM notes", [], |row| row.try_into()).unwrap();
        assert_eq!((row, format_of(&connection).unwrap()), (("kept".to_owned(), 7), 2));
        assert!(apply(&mut connection, &[FIRST]).unwrap_err().message().contains("newer saferoot"));
    }

    #[test]
    fn a_step_that_fails_leaves_the_format_before_it() {
        let mut connection = Connection::open_in_memory().unwrap();
        assert!(apply(&mut connection, &[FIRST, "DELETE FROM notes; not SQL"]).is_err());
        let count: i64 = connection.query_row("SELECT count(*) FROM notes", [], |row| row.get(0)).unwrap();
        assert_eq!((count, format_of(&connection).unwrap()), (1, 1));
    }
}
