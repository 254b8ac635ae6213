//! Whose change is it? The commands that are running in a tree are the candidates, and the user is always another.
//!
//! | The path | Goes to |
//! |---|---|
//! | A line whose writes are all known names it | That command |
//! | Otherwise, if a command whose writes are unknown is running | That one, and perhaps as uncertain |
//! | Otherwise | Nobody: it is the user's |

use std::path::Path;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::differences::Difference;
use crate::decision::Access;
use crate::history::git::GitChange;
use crate::journal::{ChangeId, Checkpoint, Start};
use crate::project::Project;
use crate::sys::Kind;

/// People do save a file within a longer time than this.
const LONGEST_CERTAIN: Duration = Duration::from_secs(5);

pub(super) struct Owners<'a> {
    /// The likeliest first.
    running: Vec<&'a Checkpoint>,
    /// The command whose end is being looked at, and whether its agent has said that it ran.
    ending: Option<(ChangeId, bool)>,
    /// The known writes of this command explain nothing, so it ran in another folder than its agent said.
    misplaced: Option<ChangeId>,
    /// A write to a named file shows under its other hard links too.
    by_inode: FxHashMap<u64, &'a Checkpoint>,
}

impl<'a> Owners<'a> {
    pub(super) fn new(
        mut running: Vec<&'a Checkpoint>,
        ending: Option<(ChangeId, bool)>,
        differences: &[Difference],
        repositories: &[GitChange],
    ) -> Self {
        let is_ending = |open: &Checkpoint| ending.is_some_and(|(change, _)| change == open.change);
        running.sort_by_key(|open| (is_waiting(open, ending), !is_ending(open), -open.change));
        let mut owners = Self { running, ending, misplaced: None, by_inode: FxHashMap::default() };
        for open in owners.running.iter().filter(|open| open.facts.writes.is_complete) {
            let mut named =
                differences.iter().filter(|difference| open.facts.writes.names(&difference.path)).peekable();
            let is_folder_known = matches!(open.facts.start, Start::Seen(..));
            let writes = &open.facts.writes;
            let names_git = repositories.iter().any(|it| writes.names(&it.folder) || writes.passes_through(&it.folder));
            if named.peek().is_none() && !names_git && ending == Some((open.change, true)) && !is_folder_known {
                owners.misplaced = Some(open.change);
            }
            let files = named.filter_map(|difference| difference.new.as_ref()).filter(|new| new.kind == Kind::File);
            owners.by_inode.extend(files.map(|new| (new.stamp.inode, *open)));
        }
        owners
    }

    fn is_known_in_full(&self, open: &Checkpoint) -> bool {
        open.facts.writes.is_complete && self.misplaced != Some(open.change)
    }

    pub(super) fn of(&self, difference: &Difference) -> Option<&'a Checkpoint> {
        let path: &Path = &difference.path;
        let is_new_folder =
            difference.old.is_none() && difference.new.as_ref().is_some_and(|new| new.kind == Kind::Folder);
        let names_it = |open: &&&Checkpoint| {
            let writes = &open.facts.writes;
            self.is_known_in_full(open)
                && !is_waiting(open, self.ending)
                && (writes.names(path) || (is_new_folder && writes.passes_through(path)))
        };
        let by_link = || difference.new.as_ref().and_then(|new| self.by_inode.get(&new.stamp.inode));
        let unknown = || self.running.iter().find(|open| !self.is_known_in_full(open));
        self.running.iter().find(names_it).or_else(by_link).or_else(unknown).copied()
    }

    /// The same for a change in a git folder.
    pub(super) fn of_repository(&self, folder: &Path) -> Option<&'a Checkpoint> {
        let names_it = |open: &&&Checkpoint| {
            let writes = &open.facts.writes;
            self.is_known_in_full(open)
                && !is_waiting(open, self.ending)
                && (writes.names(folder) || writes.passes_through(folder))
        };
        self.running
            .iter()
            .find(names_it)
            .or_else(|| self.running.iter().find(|open| !self.is_known_in_full(open)))
            .copied()
    }

    /// Whether someone else may well have made some of what is put down to this command.
    pub(super) fn is_in_doubt(&self, owner: &Checkpoint) -> bool {
        let facts = &owner.facts;
        let may_not_have_run = !matches!(facts.start, Start::Seen(..)) && self.ending == Some((owner.change, false));
        let is_long = owner.age > LONGEST_CERTAIN || facts.ran_beside.is_some() || facts.has_outlived_turn;
        may_not_have_run || self.misplaced == Some(owner.change) || (is_long && !self.is_known_in_full(owner))
    }
}

/// Whether a command is known not to have started.
fn is_waiting(open: &Checkpoint, ending: Option<(ChangeId, bool)>) -> bool {
    matches!(open.facts.start, Start::Awaited(_)) && ending != Some((open.change, true))
}

/// Tells which changes could be a person's work. A deleted file costs nothing to bring back, and what git ignores is
/// as a rule a tool's.
pub(super) struct Doubts<'a> {
    project: &'a Project,
    #[cfg(feature = "search")]
    ignored: crate::project::ignores::IgnoredPaths<'a>,
}

impl<'a> Doubts<'a> {
    pub(super) fn new(project: &'a Project) -> Self {
        Self {
            project,
            #[cfg(feature = "search")]
            ignored: crate::project::ignores::IgnoredPaths::new(project),
        }
    }

    pub(super) fn could_be_a_persons(&mut self, difference: &Difference, owner: &Checkpoint) -> bool {
        let Some(new) = difference.new.as_ref().filter(|new| new.kind != Kind::Folder) else { return false };
        let is_hidden =
            new.is_secret || self.project.policy().denial_of(&difference.path, false, Access::Read).is_some();
        // A server may run for hours, while the user works on whatever they like.
        let has_run_for_long = owner.facts.has_outlived_turn && !crate::project::left_out::is_log(&difference.path);
        if is_hidden || has_run_for_long || (difference.old.is_some() && new.is_database()) {
            return true;
        }
        #[cfg(feature = "search")]
        if self.ignored.holds(&difference.path) {
            let is_in_output = difference.path.parent().is_some_and(|folder| self.ignored.holds(folder));
            return !is_in_output && is_written_by_hand(&difference.path);
        }
        true
    }
}

/// People keep their notes and their local settings out of git.
#[cfg(feature = "search")]
fn is_written_by_hand(path: &Path) -> bool {
    const ENDINGS: [&str; 9] = ["md", "org", "rst", "yaml", "yml", "toml", "ini", "conf", "cfg"];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.contains("local") || name.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending))
}
