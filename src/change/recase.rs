//! A rename that changes only case, on a disk that takes both names for one.

use crate::error::{Code, Failure};
use crate::resolve::{Target, other_listed_name};
use crate::sys;

pub(super) fn recase(from: &Target, to: &Target, notes: &mut Vec<String>) -> Result<(), Failure> {
    let (old, new) = (from.unchanged_place()?, to.place()?);
    sys::rename(&old.dir, old.name, &new.dir, new.name)?;
    if other_listed_name(to.path()).is_none() && !cfg!(target_os = "linux") {
        return Ok(());
    }
    // Linux does nothing when both names are one file, so the entry goes by way of a third.
    let between = to.staging_sibling();
    let between = between.place()?;
    sys::rename_new(&old.dir, old.name, &between.dir, between.name)?;
    let arrived = sys::rename_new(&between.dir, between.name, &new.dir, new.name);
    if let Err(error) = arrived {
        return Err(match sys::rename_new(&between.dir, between.name, &old.dir, old.name) {
            Ok(()) => error.into(),
            Err(_) => Failure::new(Code::Partial, format!("{error}; it is now named {}", between.name.display())),
        });
    }
    notes.extend(other_listed_name(to.path()).map(|name| format!("this disk lists it as {}", name.display())));
    Ok(())
}
