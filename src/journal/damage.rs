//! Notices packs that have gone or been cut short, so that their content is copied again and `doctor` can say so.

use std::collections::HashSet;

use super::Journal;
use super::store::Hash;
use crate::error::Failure;
use crate::sys;
use crate::text::counted;

/// A snapshot checks the length of only this many of the largest packs. `doctor` checks all.
const MOST_CHECKED: i64 = 64;

impl Journal {
    fn damaged_packs(&self, most: i64) -> Result<Vec<String>, Failure> {
        let folder = self.packs_folder()?;
        let mut packs: Vec<(String, i64)> =
            self.rows("SELECT name, size FROM packs ORDER BY size DESC LIMIT ?", [most], |row| row.try_into())?;
        packs.retain(|(name, size)| !sys::ambient_lstat(&folder.join(name)).is_ok_and(|stat| stat.len >= *size as u64));
        Ok(packs.into_iter().map(|(name, _)| name).collect())
    }

    /// The content that listings name and the store has lost.
    pub(super) fn lost_content(&self) -> Result<HashSet<Hash>, Failure> {
        let mut lost = HashSet::new();
        if self.damaged_packs(MOST_CHECKED)?.is_empty() {
            return Ok(lost);
        }
        for pack in self.damaged_packs(i64::MAX)? {
            let query = "SELECT hash FROM blobs WHERE pack = ? AND in_trees > 0";
            lost.extend(self.rows(query, [pack], |row| row.get::<_, Hash>(0))?);
        }
        Ok(lost)
    }

    /// What is wrong with the store, if anything.
    pub(crate) fn damage(&self) -> Result<Option<String>, Failure> {
        let verdict = self.rows("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?.pop();
        if let Some(fault) = verdict.filter(|verdict| verdict != "ok") {
            return Ok(Some(format!("its database is damaged ({fault}); moving the folder aside starts a new one")));
        }
        let mut lost = 0;
        for pack in self.damaged_packs(i64::MAX)? {
            let query = "SELECT count(*) FROM blobs WHERE pack = ? AND in_history + in_trees > 0";
            lost += self.rows(query, [pack], |row| row.get::<_, i64>(0))?.iter().sum::<i64>();
        }
        let cause = "missing or cut short. Files that still exist are copied again before the next command";
        Ok((lost > 0).then(|| format!("it has {} {cause}", counted(lost as usize, "saved version"))))
    }
}
