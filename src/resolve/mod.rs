//! From a path as the caller gave it to a verdict, and to the only value that the verbs act on.
//!
//! The resolved path is free of links, and every later use opens it without following any. So the
//! name that was judged is the name that is opened, whatever is swapped in between.

pub(crate) mod added_roots;
mod build;
mod explain;
mod exposure;
mod git_config;
mod load;
mod locate;
mod moves;
mod objection;
mod open;
mod other_names;
mod protected;
mod respell;
mod root;
mod target;
#[cfg(test)]
mod tests;
mod trust;
mod walk;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::build::Limit;
pub(crate) use self::exposure::Departures;
pub(crate) use self::git_config::{git_values, included_by, users_git_configs};
pub(crate) use self::load::user_policy;
pub(crate) use self::locate::{Follow, changed_meanwhile};
use self::locate::{Located, Obstacle, leaf, locate};
pub(crate) use self::moves::with_case_change;
use self::objection::Objection;
use self::other_names::{Depth, KnownNames, OtherNames};
pub(crate) use self::protected::{Protected, ProtectedPaths};
use self::respell::Spellings;
pub(crate) use self::respell::folded;
pub(crate) use self::respell::other_listed_name;
use self::root::Root;
pub(crate) use self::target::{Place, STAGING_NAME, Target, is_staging_name, mount_point, not_found, staging_name};
pub(crate) use self::trust::{parse_trust_record, trust_file};
pub(crate) use self::walk::Entry;
pub(crate) use self::walk::Visit;
use crate::decision::{Access, Decision};
use crate::environment::Environment;
use crate::error::{At, Code, Error, Failure};
use crate::policy::{Policy, Roots, spelling};
use crate::sys::{self, Kind, Stat};
use crate::text::utf8;

const MOST_LOOKS: usize = 8;

/// What a path is expected to name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expect {
    /// A regular file, existing or not.
    File,
    /// A folder, existing or not.
    Folder,
    /// Whatever the path leads to.
    Anything,
    /// The entry itself, which may be a link, to remove or rename it.
    Entry,
    /// An entry at a resolved path, as part of a change that may clear the way to it first.
    Planned { is_folder: bool },
}

impl Expect {
    fn follow(self) -> Follow {
        match self {
            Self::File | Self::Folder | Self::Anything => Follow::All,
            Self::Entry => Follow::Parents,
            Self::Planned { .. } => Follow::Nothing,
        }
    }
}

/// What a path is examined for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Verdict,
    /// A target says whether it may be read, so a path to be written is judged for reading too.
    Target,
    /// As `Target`, and only locked rules count.
    Restoring,
}

impl Purpose {
    fn heeds(self, rule: &crate::policy::Rule) -> bool {
        rule.locked || matches!(self, Self::Verdict | Self::Target)
    }
}

/// A path that met no objection.
struct Examined {
    located: Located,
    /// The path that was asked for and where it led, if that was through a link.
    route: Option<(PathBuf, Follow, PathBuf)>,
    readable: bool,
    access: Access,
}

#[derive(Debug)]
pub(crate) struct Resolver {
    environment: Environment,
    policy: Policy,
    roots: Vec<Roots>,
    root_folders: Vec<PathBuf>,
    /// Each root and each link on the way to one, with the index of its set in `roots`.
    ways_to_roots: Vec<(PathBuf, usize)>,
    /// The folders at or above which a policy file applies.
    projects: Vec<PathBuf>,
    other_names: OtherNames,
    spellings: Spellings,
    use_openat2: bool,
}

impl Resolver {
    pub(crate) fn environment(&self) -> &Environment {
        &self.environment
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Every place where a policy file is, or would apply if it were made, and the record of which are trusted.
    pub(crate) fn policy_places(&self) -> std::collections::BTreeSet<PathBuf> {
        let folders = self.projects.iter().flat_map(|project| project.ancestors());
        let possible = folders.map(|folder| folder.join(crate::policy::FILE_NAME));
        let own = user_policy(&self.environment).into_iter().flat_map(|user| [trust_file(&user), user]);
        possible.chain(own).chain(self.policy.files.iter().cloned()).collect()
    }

    pub(crate) fn roots(&self) -> &[Roots] {
        &self.roots
    }

    pub(crate) fn expect_many_calls(&self) {
        self.other_names.watch_from_next_call();
    }

    pub(crate) fn stop_watching(&self) {
        self.other_names.forget();
    }

    fn names_known_in(&self, folder: &Path, access: Access) -> Arc<KnownNames> {
        self.other_names.known_in(&self.policy, &self.root_folders, folder, access)
    }

    /// Where a path leads, for reports. No file is opened by it.
    pub(crate) fn resolved(&self, asked: &Path, follow: Follow) -> PathBuf {
        let absolute = self.environment.absolute(asked);
        if spelling::fault(asked.as_os_str().as_encoded_bytes(), cfg!(windows)).is_some() {
            return absolute;
        }
        let located = locate(&absolute, follow, self.use_openat2);
        located.map_or(absolute, |located| self.respelt(&located, follow).unwrap_or(located.path))
    }

    /// The spelling that the disk lists, if the path has another. One that follows nothing is meant letter for letter.
    fn respelt(&self, located: &Located, follow: Follow) -> Option<PathBuf> {
        if follow == Follow::Nothing {
            return None;
        }
        let absent = if located.stat.is_some() { 0 } else { located.missing + 1 };
        let existing = located.path.ancestors().nth(absent)?;
        self.spellings.of(&located.path, existing)
    }

    /// The links on a path's way that lie inside the roots.
    pub(crate) fn movable_links_to(&self, asked: &Path) -> Vec<PathBuf> {
        self.links_on(asked).into_iter().filter(|link| self.outside(link, Access::Write).is_none()).collect()
    }

    pub(crate) fn links_on(&self, asked: &Path) -> Vec<PathBuf> {
        if spelling::fault(asked.as_os_str().as_encoded_bytes(), cfg!(windows)).is_some() {
            return Vec::new();
        }
        let located = locate(&self.environment.absolute(asked), Follow::All, self.use_openat2);
        located.into_iter().flat_map(|located| located.hops).map(|hop| hop.link).collect()
    }

    /// The verdict alone. It looks at the disk, and gives nothing to act on.
    pub(crate) fn check(&self, asked: &Path, access: Access, expect: Expect) -> Decision {
        match self.examine(asked, access, expect, Purpose::Verdict) {
            Ok(Examined { located, .. }) => {
                let mut decision = self.explain(asked, Some(&located.path), &located.hops, access, None);
                if let Some(Obstacle::Io(error)) = located.obstacle {
                    decision.trace.push(format!("the system stops the way there: {error}"));
                }
                decision
            }
            Err(decision) => *decision,
        }
    }

    /// Looks at the disk and, if the policy allows the access, gives the target to act on.
    pub(crate) fn judge(&self, asked: &Path, access: Access, expect: Expect) -> Result<Target, Error> {
        let examined = self.examine(asked, access, expect, Purpose::Target).map_err(Error::Refused)?;
        Ok(self.admit(asked, examined)?.0)
    }

    /// As [`Self::judge`] for writing, to put back what a command changed. Unlocked rules do not refuse that.
    pub(crate) fn judge_for_restoring(&self, asked: &Path, expect: Expect) -> Result<Target, Error> {
        let examined = self.examine(asked, Access::Write, expect, Purpose::Restoring).map_err(Error::Refused)?;
        Ok(self.admit(asked, examined)?.0)
    }

    /// Opens a resolved folder that no verdict has allowed. For snapshots, which show what they copy to nobody, and
    /// for the sandbox's care of git's files.
    pub(crate) fn open_unjudged_folder(&self, folder: &Path) -> Result<cap_std::fs::Dir, Failure> {
        locate::open_folder(folder, self.use_openat2)
    }

    /// Judges a path for writing, and for reading too, as every change that builds on content needs.
    pub(crate) fn judge_read_and_write(&self, asked: &Path, expect: Expect) -> Result<Target, Error> {
        let target = self.judge(asked, Access::Write, expect)?;
        if target.readable {
            return Ok(target);
        }
        self.judge(asked, Access::Read, expect)?;
        Err(changed_meanwhile().at(asked).into())
    }

    /// Judges a file for reading and opens it through the handle that it was judged by.
    pub(crate) fn open(&self, asked: &Path) -> Result<(File, Target), Error> {
        let examined = self.examine(asked, Access::Read, Expect::File, Purpose::Target).map_err(Error::Refused)?;
        let (mut target, dir) = self.admit(asked, examined)?;
        let judged = target.stat.ok_or_else(|| self.missing_file(&target, &dir))?;
        let file = sys::open_entry(&dir, leaf(&target.path)).at(asked)?;
        let opened = Stat::of_file(&file).at(asked)?;
        if opened.kind != Kind::File {
            return Err(self.refusal(&target, Access::Read, Objection::Special));
        }
        // An editor's save replaces the file, so another identity is judged and not turned away.
        if !opened.is_untouched_since(&judged)
            && let Some(denial) = self.denial_by_identity(
                &self.names_known_in(target.existing_ancestor(), Access::Read),
                &opened,
                Depth::Bottom,
                Access::Read,
            )
        {
            return Err(self.refusal(&target, Access::Read, Objection::Protected(denial)));
        }
        target.stat = Some(opened);
        Ok((file, target))
    }

    /// Points to a name that differs only in case, Unicode form or kind of space.
    fn missing_file(&self, target: &Target, dir: &cap_std::fs::Dir) -> Failure {
        let plain = |name: &std::ffi::OsStr| {
            crate::policy::fold(name.to_string_lossy().replace(char::is_whitespace, " ").as_bytes()).into_owned()
        };
        let wanted = plain(leaf(&target.path));
        let names = dir.entries().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let twin = names.take(4096).find(|name| target.missing == 0 && plain(name) == wanted);
        let failure = twin
            .map_or_else(not_found, |name| Failure::new(Code::NotFound, format!("no such file, but {name:?} exists")));
        failure.at(&target.asked)
    }

    /// Refuses to remove or make a link that protected names pass through.
    pub(crate) fn require_nothing_beneath(&self, target: &Target) -> Result<(), Error> {
        let denial = self
            .denial_beneath(&target.path, Access::Write)
            .or_else(|| self.denial_beneath(&target.path, Access::Read));
        denial.map_or(Ok(()), |denial| Err(self.refusal(target, Access::Write, Objection::Protected(denial))))
    }

    fn refusal(&self, target: &Target, access: Access, objection: Objection<'_>) -> Error {
        self.explain(&target.asked, Some(&target.path), &[], access, Some(objection)).into()
    }

    fn admit(&self, asked: &Path, examined: Examined) -> Result<(Target, cap_std::fs::Dir), Failure> {
        let Examined { located, route, readable, access } = examined;
        let Located { dir, path, missing, stat, obstacle, .. } = located;
        if let Some(Obstacle::Io(error)) = obstacle {
            return Err(Failure::io(asked, &error));
        }
        let root = if access == Access::Write { Root::around(&path, &self.roots)? } else { None };
        let use_openat2 = self.use_openat2;
        Ok((Target { path, asked: asked.to_owned(), stat, missing, readable, route, root, use_openat2 }, dir))
    }

    fn examine(
        &self,
        asked: &Path,
        access: Access,
        expect: Expect,
        purpose: Purpose,
    ) -> Result<Examined, Box<Decision>> {
        let invalid = |cause: String| Box::new(self.explain(asked, None, &[], access, Some(Objection::Invalid(cause))));
        if let Some(cause) = spelling::fault(asked.as_os_str().as_encoded_bytes(), cfg!(windows)) {
            return Err(invalid(cause.to_owned()));
        }
        let absolute = self.environment.absolute(asked);
        let asks_readable = purpose != Purpose::Verdict;
        let mut looks = 1;
        loop {
            let mut located = locate(&absolute, expect.follow(), self.use_openat2)
                .map_err(|error| invalid(format!("it cannot be resolved: {error}")))?;
            let route = (!located.hops.is_empty()).then(|| (absolute.clone(), expect.follow(), located.path.clone()));
            // Rules ignore case, so the spelling matters only to a change, to the roots, and for a drive.
            let is_change = access == Access::Write && purpose != Purpose::Verdict;
            let may_be_inside = || {
                self.outside(&located.path, access).is_some() && self.spellings.is_in_a_respelt_folder(&located.path)
            };
            if (cfg!(windows) || is_change || may_be_inside())
                && let Some(path) = self.respelt(&located, expect.follow())
            {
                located.path = path;
            }
            // Unpinned, a file that is saved often could lose its inode during every look.
            let _pinned = (looks > 1).then(|| sys::pin(&located.dir, leaf(&located.path)));
            let objection = self.objection(asked, &absolute, &located, access, expect, purpose);
            let is_folder = names_folder(asked, &located, expect);
            let readable = access == Access::Read
                || (asks_readable
                    && objection.is_none()
                    && self.objection_by_rule(asked, &absolute, &located, is_folder, Access::Read).is_none()
                    && self.outside(&located.path, Access::Read).is_none());
            // A replaced file's inode is soon reused, and a protected file may be the one that has it now.
            if (objection.is_some() || (asks_readable && !readable)) && looks < MOST_LOOKS && located.is_out_of_date() {
                looks += 1;
                continue;
            }
            if objection.is_none() {
                return Ok(Examined { located, route, readable, access });
            }
            let resolved =
                if let Some(Obstacle::Loop) = located.obstacle { None } else { Some(located.path.as_path()) };
            let hops = &located.hops[..located.hops.len().min(8)];
            let decision = self.explain(asked, resolved, hops, access, objection);
            tracing::debug!("{decision}");
            return Err(Box::new(decision));
        }
    }

    fn objection(
        &self,
        asked: &Path,
        absolute: &Path,
        located: &Located,
        access: Access,
        expect: Expect,
        purpose: Purpose,
    ) -> Option<Objection<'_>> {
        let kind = located.stat.map(|stat| stat.kind);
        match &located.obstacle {
            Some(Obstacle::Loop) => {
                return Some(Objection::Invalid("its links form a loop, or more than 40 in a row".to_owned()));
            }
            Some(Obstacle::NotAFolder(path)) if !matches!(expect, Expect::Planned { .. }) => {
                return Some(Objection::Invalid(format!("{} is not a directory", utf8(path))));
            }
            _ if has_final_slash(asked) && (kind == Some(Kind::File) || (kind.is_none() && expect == Expect::File)) => {
                return Some(Objection::Invalid("it ends in a slash but names no directory".to_owned()));
            }
            _ => {}
        }
        match self.objection_by_rule(asked, absolute, located, names_folder(asked, located, expect), access) {
            Some(Objection::Protected(denial)) if !purpose.heeds(self.policy.rule(denial.hit)) => {}
            Some(objection) => return Some(objection),
            None => {}
        }
        match kind {
            Some(Kind::Folder) if expect == Expect::File => return Some(Objection::Folder),
            Some(Kind::Special) if expect == Expect::File => return Some(Objection::Special),
            // The kernel's links under /proc reach pipes and sockets that have no name.
            None if located.hops.last().is_some_and(|hop| hop.link.starts_with("/proc") && hop.link.exists()) => {
                return Some(Objection::Special);
            }
            _ => {}
        }
        if let Some(roots) = self.outside(&located.path, access) {
            return Some(Objection::Outside(roots));
        }
        let removes = expect == Expect::Entry && access == Access::Write && kind.is_some();
        if !removes {
            return None;
        }
        self.outside(located.path.parent()?, access).map(Objection::IsRoot)
    }

    fn outside(&self, path: &Path, access: Access) -> Option<&Roots> {
        self.roots.iter().find(|roots| roots.access == access && !roots.admits(path))
    }
}

fn has_final_slash(path: &Path) -> bool {
    matches!(path.as_os_str().as_encoded_bytes(), [.., last] | [.., last, b'.'] if std::path::is_separator(char::from(*last)))
}

/// Whether rules for files alone leave the path be.
fn names_folder(asked: &Path, located: &Located, expect: Expect) -> bool {
    match (located.stat.map(|stat| stat.kind), expect) {
        (None | Some(Kind::Folder), Expect::Planned { is_folder }) => is_folder,
        (Some(kind), _) => kind == Kind::Folder,
        (None, _) => expect == Expect::Folder || has_final_slash(asked),
    }
}
