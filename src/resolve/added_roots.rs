//! The folders that the user has added to projects with `saferoot allow`. The record lies beside the user's policy,
//! under a locked rule.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::load::user_policy;
use crate::environment::Environment;
use crate::error::{At, Code, Failure};
use crate::sys;
use crate::text::without_bom;

const MAX_RECORD_BYTES: u64 = 8 << 20;

/// By project. All paths are resolved. Part of the stored format.
pub(crate) type AddedRoots = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

pub(crate) fn file(environment: &Environment) -> Option<PathBuf> {
    Some(user_policy(environment)?.with_file_name("roots.json"))
}

pub(crate) fn parse(text: Option<&str>) -> Result<AddedRoots, Failure> {
    let text = text.map(without_bom).filter(|text| !text.trim().is_empty());
    serde_json::from_str(text.unwrap_or("{}")).map_err(|error| {
        let advice = "delete it, and run `saferoot allow` again in each project";
        Failure::new(Code::Config, format!("line {}: this is no record of added roots; {advice}", error.line()))
    })
}

pub(crate) fn of(project: &Path, environment: &Environment) -> Result<BTreeSet<PathBuf>, Failure> {
    let Some(file) = file(environment) else { return Ok(BTreeSet::new()) };
    let Some(text) = sys::read_settings(&file, MAX_RECORD_BYTES).at(&file)? else { return Ok(BTreeSet::new()) };
    let mut record = parse(Some(&text)).at(&file)?;
    Ok(dunce::canonicalize(project).ok().and_then(|project| record.remove(&project)).unwrap_or_default())
}

/// Whether an added root is still the folder that the user named, and not a link that was put in its place.
pub(crate) fn is_in_force(folder: &Path) -> bool {
    dunce::canonicalize(folder).is_ok_and(|resolved| resolved == folder)
}
