//! Adding a root to a project, and taking it out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::user_file;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::resolve::added_roots::{file, parse};
pub(crate) use crate::resolve::added_roots::{is_in_force, of};

/// `project` is resolved.
pub(crate) fn update(
    environment: &Environment,
    project: &Path,
    change: impl FnOnce(&mut BTreeSet<PathBuf>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let file = file(environment).ok_or_else(|| Failure::new(Code::Config, "set HOME or XDG_CONFIG_HOME"))?;
    user_file::update(&file, |text| {
        let mut record = parse(text)?;
        change(record.entry(project.to_owned()).or_default())?;
        record.retain(|_, added| !added.is_empty());
        Ok(Some(serde_json::to_string_pretty(&record)? + "\n").filter(|_| !record.is_empty()))
    })
}
