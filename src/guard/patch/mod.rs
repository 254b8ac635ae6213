//! Applies a patch to all of its files or to none.
//! Only the difference between the first and last state of each path reaches the disk.

mod simulate;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use self::simulate::{Draft, Ends, PathState, leaving, simulate, taken};
use super::Guard;
use crate::change::{Content, Locks, Metadata, Op, Plan, Put, judge_locked, require_writable};
use crate::decision::{Access, Verdict};
use crate::error::{At, Code, Error, Failure};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Follow, Target};
use crate::sys::{Kind, path_from_bytes};
use crate::text::utf8;
use crate::transform::patch::{self, Section};
use crate::transform::{harm, review};

impl Guard {
    /// Applies a V4A patch (Hermes' or Codex's) or a unified diff, to all of its files or to none.
    /// Returns a receipt for each file.
    ///
    /// ```
    /// # let project = tempfile::tempdir()?;
    /// # let guard = saferoot::Guard::builder().environment(saferoot::Environment::new(project.path())).build()?;
    /// let receipts = guard.patch("*** Add File: a.txt\n+one\n*** Add File: .env\n+KEY=1\n");
    /// assert!(receipts.iter().all(|receipt| !receipt.is_verified()));
    /// assert!(!project.path().join("a.txt").exists());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "a receipt may say that the change did not happen"]
    pub fn patch(&self, patch: impl AsRef<[u8]>) -> Vec<Receipt> {
        let receipts = match patch::parse(patch.as_ref()) {
            Err(failure) => {
                let failed =
                    |path: &Path| self.committer.failed(Action::Edited, path, Follow::All, failure.clone().into());
                match &patch::named_files(patch.as_ref())[..] {
                    [] => vec![failed(Path::new("."))],
                    files => files.iter().map(|path| failed(path)).collect(),
                }
            }
            Ok(mut sections) => match self.plan_patch(&mut sections) {
                Ok(plan) => return self.settled_committer().commit(plan),
                Err(error) => self.reject_patch(&sections, &error),
            },
        };
        self.committer.recorded(receipts)
    }

    fn reject_patch(&self, sections: &[Section<'_>], error: &Error) -> Vec<Receipt> {
        let about = match error {
            Error::Refused(decision) => Some(decision.path.as_path()),
            Error::Failed(failure) => failure.path(),
        };
        let names = |section: &Section<'_>| {
            [&section.from, &section.to].into_iter().flatten().any(|path| Some(&*utf8(path)) == about)
        };
        let culprit = sections.iter().position(names);
        let mut receipts: Vec<Receipt> = Vec::new();
        let mut seen = BTreeSet::new();
        for index in culprit.into_iter().chain(0..sections.len()) {
            let (action, path) = match (&sections[index].from, &sections[index].to) {
                (None, Some(to)) => (Action::Created, to),
                (Some(_), Some(to)) => (Action::Edited, to),
                (Some(from), None) => (Action::Deleted, from),
                (None, None) => continue,
            };
            let error = match receipts.first().filter(|_| culprit.is_some()) {
                Some(first) => {
                    Failure::new(Code::Aborted, format!("nothing was changed, because of {}", first.path)).into()
                }
                None => error.clone(),
            };
            let follow = if action == Action::Deleted { Follow::Parents } else { Follow::All };
            let receipt = self.committer.failed(action, path, follow, error);
            if seen.insert(receipt.path.clone()) {
                receipts.push(receipt);
            }
        }
        receipts
    }

    /// Whether a name that a diff may mean is on the disk. Outside the roots nothing is looked at.
    fn is_on_disk(&self, name: &Path) -> bool {
        match self.resolver.judge(name, Access::Write, Expect::Anything) {
            Ok(target) => target.stat().is_some(),
            // Passing over a protected file would hand its change to a namesake.
            Err(Error::Refused(decision)) if decision.verdict == Verdict::Protected => {
                crate::sys::ambient_lstat(&self.resolver.resolved(name, Follow::All)).is_ok()
            }
            Err(_) => false,
        }
    }

    fn plan_patch(&self, sections: &mut [Section<'_>]) -> Result<Plan<'static>, Error> {
        for section in sections.iter_mut() {
            section.choose_file(|name| self.is_on_disk(name))?;
        }
        let sections = &*sections;
        let (ends, locks) =
            judge_locked(|| self.judge_sections(sections), |ends| ends.iter().flatten().flatten().collect())?;
        let states = simulate(self, sections, &ends)?;
        let emptied =
            if sections.iter().all(|section| section.by_git) { self.emptied_folders(&states) } else { Vec::new() };
        self.plan_difference(states, emptied, locks)
    }

    fn judge_sections(&self, sections: &[Section<'_>]) -> Result<Vec<Ends>, Error> {
        let mut ends: Vec<Ends> = Vec::new();
        for section in sections {
            let in_place = section.from == section.to && !section.is_link;
            let expect = if in_place || (section.copies && !section.is_link) { Expect::File } else { Expect::Entry };
            let source = section.from.as_deref().map(|from| match (&section.to, &section.hunks[..]) {
                (None, []) => self.resolver.judge(from, Access::Write, expect),
                _ if section.copies => self.resolver.judge(from, Access::Read, expect),
                _ => self.resolver.judge_read_and_write(from, expect),
            });
            ends.push([source.transpose()?, None]);
        }
        let removed: BTreeSet<PathBuf> = leaving(sections, &ends).map(|(_, path)| path.to_owned()).collect();
        for (section, [source, destination]) in sections.iter().zip(&mut ends) {
            *destination = match &section.to {
                Some(to) if section.from.as_ref() != Some(to) => Some(self.judge_new_name(to, &removed)?),
                Some(_) => source.clone(),
                None => None,
            };
            if let (Some(from), Some(to)) = (&section.from, &section.to)
                && from != to
                && !section.copies
                && let (Some(old), Some(new)) = (source.as_mut(), destination.as_mut())
            {
                (*old, *new) = crate::resolve::with_case_change(old.clone(), new.clone(), from, to);
            }
        }
        Ok(ends)
    }

    /// A new name may lie beneath a file or link that the same patch removes.
    fn judge_new_name(&self, name: &Path, removed: &BTreeSet<PathBuf>) -> Result<Target, Error> {
        let planned = Expect::Planned { is_folder: false };
        for above in name.ancestors().skip(1).filter(|above| !removed.is_empty() && !above.as_os_str().is_empty()) {
            let resolved = self.resolver.resolved(above, Follow::Parents);
            if let (true, Ok(rest)) = (removed.contains(&resolved), name.strip_prefix(above)) {
                return self.resolver.judge(&resolved.join(rest), Access::Write, planned);
            }
        }
        let target = self.resolver.judge(name, Access::Write, Expect::Entry)?;
        if target.kind() == Some(Kind::Folder) {
            // The name was judged as a folder's, and will be a file's.
            self.resolver.judge(target.path(), Access::Write, planned)?;
        }
        Ok(target)
    }

    /// The folders beneath the working directory that the patch leaves with nothing in them.
    fn emptied_folders(&self, states: &BTreeMap<PathBuf, PathState>) -> Vec<Target> {
        let top = self.resolver.resolved(Path::new("."), Follow::All);
        let paths = |stays: bool| {
            states.iter().filter(move |(_, state)| state.current.is_some() == stays).map(|(path, _)| path)
        };
        let mut gone: BTreeSet<PathBuf> = paths(false).cloned().collect();
        let kept: BTreeSet<&Path> = paths(true).flat_map(|path| path.ancestors().skip(1)).collect();
        let above = paths(false).flat_map(|path| path.ancestors().skip(1));
        let folders: BTreeSet<&Path> =
            above.filter(|folder| folder.starts_with(&top) && *folder != top && !kept.contains(folder)).collect();
        let mut emptied = Vec::new();
        for folder in folders.into_iter().rev() {
            let Ok(target) = self.resolver.judge(folder, Access::Write, Expect::Entry) else { continue };
            let entries = target.open_as_folder().ok().and_then(|dir| dir.entries().ok());
            if entries.is_some_and(|mut entries| {
                entries.all(|entry| entry.is_ok_and(|entry| gone.contains(&folder.join(entry.file_name()))))
            }) {
                gone.insert(folder.to_owned());
                emptied.push(target);
            }
        }
        emptied
    }

    fn plan_difference(
        &self,
        mut states: BTreeMap<PathBuf, PathState>,
        mut emptied: Vec<Target>,
        locks: Locks,
    ) -> Result<Plan<'static>, Error> {
        let mut plan = Plan::new(locks);
        let mut arrivals = Vec::new();
        for (path, state) in &states {
            let Some(new) = &state.current else { continue };
            let origin = new.origin.as_ref().and_then(|origin| states.get(origin));
            arrivals.extend(self.describe(state, new, origin, &emptied)?.map(|described| (path.clone(), described)));
        }
        for (path, (mut receipt, metadata)) in arrivals {
            let left = metadata.like.as_ref().map(Target::path).filter(|origin| {
                states.get(*origin).is_some_and(|state| state.current.is_none() && state.original.is_some())
            });
            let left = left.and_then(|origin| states.remove(origin));
            if let Some(left) = &left {
                receipt.action = Action::Moved;
                receipt.from = Some(utf8(left.target.path()));
            }
            let Some(PathState { target, original, current: Some(new), .. }) = states.remove(&path) else { continue };
            let op = if new.is_link {
                Op::Link(path_from_bytes(&new.bytes).into_owned())
            } else {
                Put::op(Content::Bytes(new.into_bytes().into()), metadata)
            };
            plan.report(receipt);
            emptied.retain(|folder| folder.path() != path);
            if let Some(left) = left.as_ref().filter(|left| left.target.is_spelling_of(&target)) {
                plan.make_way(left.target.path());
            }
            plan.add(target, op, original.map(Draft::into_bytes));
            if let Some(left) = left {
                plan.add(left.target, Op::Remove, left.original.map(Draft::into_bytes));
            }
        }
        for state in states.into_values().filter(|state| state.current.is_none()) {
            let Some(old) = state.original else { continue };
            let mut receipt = Receipt::new(Action::Deleted, state.target.path());
            if !state.target.is_readable() {
                receipt.note("unseen content was deleted");
            }
            plan.report(receipt);
            plan.add(state.target, Op::Remove, Some(old.into_bytes()));
        }
        if plan.steps.is_empty() {
            return Err(Failure::new(Code::NoChange, "the patch changes no byte").into());
        }
        for step in
            plan.steps.iter().filter(|step| matches!(step.op, Op::Link(_)) || step.target.kind() == Some(Kind::Link))
        {
            self.resolver.require_nothing_beneath(&step.target)?;
        }
        for folder in emptied {
            plan.tidy(folder);
        }
        Ok(plan)
    }

    /// The receipt and metadata for a path that ends up holding `new`. `None` if it holds that now.
    fn describe(
        &self,
        state: &PathState,
        new: &Draft,
        origin: Option<&PathState>,
        emptied: &[Target],
    ) -> Result<Option<(Receipt, Metadata)>, Error> {
        let target = &state.target;
        let is_executable = target.stat().map(|stat| stat.mode & 0o100 != 0);
        let stays = origin.is_some_and(|origin| origin.target.path() == target.path())
            && new.executable.is_none_or(|wanted| Some(wanted) == is_executable);
        if stays && state.original.as_ref().is_some_and(|old| old.bytes == new.bytes) {
            return Ok(None);
        }
        match target.kind() {
            Some(Kind::File) => require_writable(target).at(target.asked())?,
            Some(Kind::Folder) if !emptied.iter().any(|folder| folder.path() == target.path()) => {
                return Err(taken(target).into());
            }
            _ => {}
        }
        let mut receipt =
            Receipt::new(if state.original.is_some() { Action::Edited } else { Action::Created }, target.path());
        receipt.notes.clone_from(&new.fit.notes);
        receipt.is_loose_match = new.fit.is_loose;
        let old = origin.and_then(|origin| origin.original.as_ref()).map(|old| &old.bytes[..]);
        if target.is_readable() {
            // A file that is deleted and added again is overwritten.
            let deleted = state.original.as_ref().filter(|deleted| !deleted.is_link && !new.is_link);
            if let Some(replaced) = old.or(deleted.map(|deleted| &deleted.bytes[..])) {
                self.require_values_kept(replaced, &new.bytes).at(target.asked())?;
                let harm = harm::to_document(target.path(), replaced, &new.bytes)
                    .or_else(|| harm::to_content(target.path(), &new.bytes, || Some(replaced)));
                self.fail_or_note(harm, &mut receipt).at(target.asked())?;
                receipt.notes.extend(harm::lost_encoding(replaced, &new.bytes));
                receipt.notes.extend(review(target.path(), replaced, &new.bytes));
            }
            let old_name = origin.map_or_else(|| "/dev/null".into(), |origin| utf8(origin.target.path()));
            receipt.diff =
                Some(self.shown_diff(old_name.as_str(), old.unwrap_or_default(), receipt.path.as_str(), &new.bytes));
        } else if state.original.is_some() {
            crate::transform::dotenv::require_unmasked(&new.bytes).at(target.asked())?;
            receipt.note("unseen content was replaced");
        }
        let like = origin.map(|origin| origin.target.clone());
        Ok(Some((receipt, Metadata { like, executable: new.executable, ..Metadata::default() })))
    }
}
