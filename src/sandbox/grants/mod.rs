//! Turns the policy's `[run]` table, the flags and a person's approval into grants.

mod faults;
mod offer;
mod programs;

use std::path::{Path, PathBuf};

pub(crate) use self::faults::ineffective;
pub(crate) use self::offer::offered;
pub(in crate::sandbox) use self::programs::for_programs;

use crate::approvals::{Grant, Granted, Place, Reach};
use crate::decision::{Access, Verdict};
use crate::error::{Code, Failure};
use crate::guard::search::compile_glob;
use crate::project::{Project, granted_places};
use crate::resolve::Expect;
use crate::sandbox::invocation::Invocation;

/// Where each place really is. One that is reached through a link which a command could have made is left out.
pub(in crate::sandbox) fn trusted(project: &Project, places: &[PathBuf]) -> Vec<PathBuf> {
    places
        .iter()
        .filter(|place| planted_link(project, place, places).is_none())
        .map(|place| project.resolved(place))
        .collect()
}

/// A link on the way to `place` that lies in a root, in `/tmp` or within one of the `writable` places.
pub(in crate::sandbox) fn planted_link(project: &Project, place: &Path, writable: &[PathBuf]) -> Option<PathBuf> {
    let links = project.resolver().links_on(place);
    if links.is_empty() {
        return None;
    }
    // With no root, a command can write anywhere as it is.
    let roots = project.write_roots()?;
    let folders: Vec<_> = roots.into_iter().chain(writable.iter().map(|place| project.resolved(place))).collect();
    links.into_iter().find(|link| {
        let is_plantable =
            link.parent() == Some(Path::new("/tmp")) || folders.iter().any(|folder| link.starts_with(folder));
        is_plantable && !is_protected(project, link, Expect::Entry)
    })
}

fn is_protected(project: &Project, path: &Path, expect: Expect) -> bool {
    project.resolver().check(path, Access::Write, expect).verdict == Verdict::Protected
}

/// What the policy grants to every command. Only the user's own file opens a locked credential.
pub(crate) fn by_policy(project: &Project) -> Result<Granted, Failure> {
    let (run, users) = (&project.policy().run, &project.policy().users_run);
    let mut grants = Vec::new();
    for (texts, own, access) in [(&run.read, &users.read, Access::Read), (&run.write, &users.write, Access::Write)] {
        let mut paths = Vec::new();
        for text in texts {
            match granted_places(project.environment(), text) {
                Some(places) => paths.extend(places),
                None => {
                    let pattern = compile_glob(&format!("**/{}", text.trim_start_matches("./")))
                        .map_err(|failure| failure.during("[run] in the policy"))?;
                    grants.push(Grant { place: Place::Pattern(pattern), access, reach: Reach::OwnRule });
                }
            }
        }
        let own = own.iter().filter_map(|text| granted_places(project.environment(), text)).flatten();
        let own: Vec<PathBuf> = own.map(|place| project.resolved(&place)).collect();
        for path in trusted(project, &paths) {
            let reach = if own.contains(&path) { Reach::OwnRuleEvenLocked } else { Reach::OwnRule };
            grants.push(Grant { place: Place::Path(path), access, reach });
        }
    }
    Ok(Granted(grants))
}

/// The policy's grants, and those of `--allow-read` and `--allow-write`.
pub(crate) fn for_invocation(project: &Project, invocation: &Invocation) -> Result<Granted, Failure> {
    let mut granted = by_policy(project)?;
    for (paths, access) in [(&invocation.allow_read, Access::Read), (&invocation.allow_write, Access::Write)] {
        for path in paths {
            let decision = project.resolver().check(path, access, Expect::Anything);
            if decision.locked || decision.verdict == Verdict::InvalidPath {
                return Err(Failure::new(Code::InvalidInput, format!("--allow-{access} cannot open {decision}")));
            }
            // The kernel can open only what exists.
            if access == Access::Write && decision.verdict == Verdict::OutsideRoot && !project.resolved(path).exists() {
                return Err(Failure::new(Code::NotFound, "--allow-write needs it to exist: make it first").at(path));
            }
            granted.0.push(once(project, project.resolved(path), access));
        }
    }
    Ok(granted)
}

/// A grant for one command. A folder within a project is opened whole, so that it can be moved or removed.
pub(crate) fn once(project: &Project, path: PathBuf, access: Access) -> Grant {
    let projects = project.folders();
    let is_inner = projects.iter().any(|project| path.starts_with(project))
        && !projects.iter().any(|project| project.starts_with(&path));
    Grant { place: Place::Path(path), access, reach: if is_inner { Reach::AllBeneath } else { Reach::OwnRule } }
}
