//! `allow`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::output::{Exit, Output};
use crate::decision::Access;
use crate::environment::SAFE_ROOT_VARIABLE;
use crate::error::{At, Code, Failure};
use crate::guard::Guard;
use crate::settings::added_roots;
use crate::text::{one_line, utf8};

#[derive(Args)]
pub(super) struct Allow {
    /// With none, list the folders that were added
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Take them out again
    #[arg(long, requires = "folders")]
    remove: bool,
}

pub(super) fn run(guard: &Guard, allow: &Allow, out: &mut Output) -> Result<Exit, Failure> {
    let project = dunce::canonicalize(guard.own_project().top()).at(guard.own_project().top())?;
    if !allow.folders.is_empty() {
        added_roots::update(guard.environment(), &project, |added| {
            for given in &allow.folders {
                let folder = guard.own_project().resolved(given);
                if !allow.remove {
                    require_usable(guard, &folder)?;
                    added.insert(folder);
                } else if !added.remove(&guard.environment().absolute(given)) && !added.remove(&folder) {
                    return Err(Failure::new(Code::NotFound, "it is not among this project's added roots").at(given));
                }
            }
            Ok(())
        })?;
    }
    let added = added_roots::of(&project, guard.environment())?;
    let shown = one_line(utf8(&project).as_str()).into_owned();
    if !out.json {
        out.line(if added.is_empty() {
            format!("No folder is added to {shown}.")
        } else {
            format!("Added to {shown}:")
        });
    }
    for folder in &added {
        let (path, is_in_force) = (utf8(folder), added_roots::is_in_force(folder));
        let note = if is_in_force { "" } else { " (gone, or now a link, and so not in force)" };
        let object = json!({"project": utf8(&project), "path": path, "in_force": is_in_force});
        out.either(&object, format_args!("  {}{note}", one_line(path.as_str())));
    }
    Ok(Exit::DONE)
}

fn require_usable(guard: &Guard, folder: &std::path::Path) -> Result<(), Failure> {
    let mut limits =
        guard.roots().iter().filter(|roots| roots.source == SAFE_ROOT_VARIABLE && roots.access == Access::Write);
    let cause = if !folder.is_dir() {
        "it is not a folder".to_owned()
    } else if limits.any(|roots| !roots.admits(folder)) {
        format!("it is outside {SAFE_ROOT_VARIABLE}, which this command never widens")
    } else {
        return Ok(());
    };
    Err(Failure::new(Code::InvalidInput, cause).at(folder))
}
