//! The recent turns, each summed up.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::time::SystemTime;

use camino::Utf8PathBuf;

use super::select::{Narrowing, Undo};
use crate::error::{Code, Failure};
use crate::history::History;
use crate::journal::{ChangeId, Event, Outcome};

/// How far back the turns are sought.
const MOST_EVENTS: usize = 20_000;
const PAGE: i64 = 256;
/// How many of a turn's files have their lines counted.
const MOST_COUNTED: usize = 50;

/// One turn of one session.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Turn {
    /// Counts up through all sessions. [`Undo::TurnNumber`] takes it.
    pub number: u64,
    /// `None` for what was done with no session named.
    pub session: Option<String>,
    /// The agent, if its hooks reported the turn.
    pub agent: Option<String>,
    /// The first line of its prompt, masked, if the agent tells its hooks that.
    pub prompt: Option<String>,
    /// Whether the session has ended this turn.
    pub has_ended: bool,
    /// When its newest event began.
    pub time: SystemTime,
    /// The files that it changed and that are not taken back, in order of name. Of one command, the first 100.
    pub files: Vec<Utf8PathBuf>,
    /// Its changes, commands and refusals, oldest first.
    pub events: Vec<Event>,
    /// The files less those that git ignores in bulk, each with its added and removed lines where those are known.
    pub(crate) sources: BTreeMap<Utf8PathBuf, Option<(usize, usize)>>,
    /// The folders of that bulk, each with the most files that one command changed there.
    pub(crate) ignored: BTreeMap<Utf8PathBuf, u64>,
    /// The ids of the commands that were declined and of the changes that failed.
    unfinished: BTreeSet<u64>,
}

fn is(event: &Event, outcome: Outcome) -> bool {
    event.status == outcome.as_str()
}

impl Turn {
    /// The commands that ran, or were about to.
    pub fn commands(&self) -> impl Iterator<Item = &Event> {
        let may_have_run = |event: &&Event| !is(event, Outcome::Refused) && !self.unfinished.contains(&event.id);
        self.events.iter().filter(|event| event.action == "command").filter(may_have_run)
    }

    /// The reads, changes and commands that were refused.
    pub fn refusals(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| is(event, Outcome::Refused))
    }

    /// The commands that the agent put to its user, and that did not run.
    pub fn declined(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.action == "command" && self.unfinished.contains(&event.id))
    }

    /// The changes that were allowed and did not land.
    pub fn failures(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.action != "command" && self.unfinished.contains(&event.id))
    }

    /// What its commands did to repositories and is not taken back, in git's words.
    pub fn git(&self) -> impl Iterator<Item = &str> {
        let standing = self.events.iter().filter(|event| !event.undone);
        standing.filter_map(|event| event.detail["git"].as_array()).flatten().filter_map(|deed| deed.as_str())
    }

    /// The changes that cannot be taken back, or not whole.
    pub fn losses(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.no_undo.is_some() && !event.undone)
    }

    fn add_files(&mut self, event: &Event) {
        for (file, is_ignored) in files_of(event) {
            self.sources.extend((!is_ignored).then(|| (file.clone(), None)));
            self.files.push(file);
        }
        for (folder, count) in event.detail["ignored"].as_object().into_iter().flatten() {
            let most = self.ignored.entry(folder.into()).or_default();
            *most = count.as_u64().unwrap_or_default().max(*most);
        }
    }
}

/// The files that an event says were changed, and whether each is part of a bulk that git ignores.
fn files_of(event: &Event) -> Vec<(Utf8PathBuf, bool)> {
    match event.detail["files"].as_array() {
        Some(files) => {
            files.iter().filter_map(|it| Some((it["path"].as_str()?.into(), it["ignored"] == true))).collect()
        }
        None if is(event, Outcome::Changed) || (is(event, Outcome::Verified) && event.action != "unchanged") => {
            vec![(event.path.clone(), false)]
        }
        None => Vec::new(),
    }
}

impl History {
    /// Up to `most` turns, newest first: those of the guard's session, or with none named all under the roots.
    pub(crate) fn status(&self, most: usize) -> Result<Vec<Turn>, Failure> {
        let mut turns = self.turns()?;
        turns.truncate(most);
        for turn in &mut turns {
            self.complete(turn)?;
            let counted: BTreeSet<_> = turn.sources.keys().take(MOST_COUNTED).map(|path| path.as_std_path()).collect();
            let is_counted = |path: &Path| counted.contains(path);
            let diffs = (!counted.is_empty())
                .then(|| self.diff_where(Undo::TurnNumber(turn.number), Narrowing::default(), &is_counted));
            for diff in diffs.and_then(Result::ok).into_iter().flatten().filter(|diff| diff.note.is_none()) {
                turn.sources.entry(diff.path).and_modify(|lines| *lines = Some((diff.added, diff.removed)));
            }
        }
        Ok(turns)
    }

    /// The session that was active last under the roots, with its newest event.
    pub(super) fn last_active(&self) -> Result<Option<(Option<String>, i64)>, Failure> {
        let turns = self.turns()?.into_iter().chain(self.stray_refusal()?);
        let newest =
            |turn: &Turn| turn.events.iter().rfind(|event| event.reverts.is_none()).map_or(0, |it| it.id as i64);
        Ok(turns.max_by_key(newest).map(|turn| (turn.session.clone(), newest(&turn))))
    }

    /// The newest event, as a turn, if it is a refusal and all that its session has tried. Such a one is under no root.
    fn stray_refusal(&self) -> Result<Option<Turn>, Failure> {
        let journal = self.journal()?;
        let Some((_, event)) = journal.events_before(i64::MAX, 1)?.pop() else { return Ok(None) };
        let tried = journal.attempts_after(event.session.as_deref().unwrap_or_default(), 0)?;
        let is_stray = is(&event, Outcome::Refused)
            && event.action != "command"
            && tried.iter().all(|it| it.outcome == Outcome::Refused);
        Ok(is_stray.then(|| Turn { events: vec![event.clone()], ..blank_turn(&event, false) }))
    }

    /// The newest read, change or command that did not come about: at or beneath `path`, or else in the session that was
    /// active last, or else in any.
    pub(crate) fn last_mishap(&self, path: Option<&Path>) -> Result<Option<Event>, Failure> {
        let last =
            if path.is_none() && self.session().is_none() { self.last_active()?.and_then(|it| it.0) } else { None };
        for session in last.as_deref().map(Some).into_iter().chain([self.session()]) {
            let mut candidates = Vec::new();
            for outcome in [Outcome::Refused, Outcome::Failed, Outcome::Mismatch, Outcome::Announced, Outcome::Started]
            {
                let mut filter = super::LogFilter::new().status(outcome.as_str()).limit(PAGE as u64);
                filter = session.into_iter().fold(filter, |filter, name| filter.session(name));
                candidates.extend(self.log(&path.into_iter().fold(filter, |filter, path| filter.path(path)))?);
            }
            candidates.sort_by_key(|event| std::cmp::Reverse(event.id));
            for event in candidates {
                if is(&event, Outcome::Refused) || self.is_unfinished(&event)? {
                    return Ok(Some(event));
                }
            }
        }
        Ok(None)
    }

    /// The session of this name, or else the only one whose name starts so.
    pub(crate) fn session_starting(&self, start: &str) -> Result<Option<String>, Failure> {
        let names = self.journal()?.sessions_starting(start)?;
        if names.len() > 1 && names[0] != start {
            return Err(Failure::new(
                Code::Ambiguous,
                format!("several sessions start with {start}: {}", names.join(", ")),
            ));
        }
        Ok(names.into_iter().next())
    }

    fn is_unfinished(&self, event: &Event) -> Result<bool, Failure> {
        if event.action == "command" {
            return self.did_not_run(event);
        }
        let is_unconfirmed = is(event, Outcome::Announced) || is(event, Outcome::Started);
        Ok(is(event, Outcome::Failed)
            || is(event, Outcome::Mismatch)
            || (is_unconfirmed
                && !self.has_landed(Outcome::Announced, event.id as ChangeId, event.path.as_std_path())?))
    }

    /// Adds what takes further reads of the journal.
    fn complete(&self, turn: &mut Turn) -> Result<(), Failure> {
        let own = turn.events.iter().find(|event| event.reverts.is_none()).map_or(0, |event| event.id as i64);
        let label = self.journal()?.turn_holding(turn.session.as_deref(), own)?.unwrap_or_default();
        let of_commands = || turn.events.iter().find_map(|event| event.detail["agent"].as_str()).map(str::to_owned);
        turn.number = label.number as u64;
        turn.agent = label.agent.or_else(of_commands);
        turn.prompt = label.prompt;
        for (place, event) in turn.events.iter().enumerate().filter(|(_, event)| event.reverts.is_none()) {
            // Hermes announces a command for its question, and again to run it.
            let is_same =
                |later: &Event| later.action == "command" && later.detail["command"] == event.detail["command"];
            if self.is_unfinished(event)?
                && !turn.events.get(place + 1).is_some_and(|next| is_same(next) && is(next, Outcome::Allowed))
            {
                turn.unfinished.insert(event.id);
            }
        }
        Ok(())
    }

    fn turns(&self) -> Result<Vec<Turn>, Failure> {
        let (journal, scope) = (self.settled_journal()?, self.project.scope());
        let is_within = |path: &Utf8PathBuf| scope.iter().any(|folder| path.starts_with(folder));
        let mut events = Vec::new();
        while events.len() < MOST_EVENTS {
            let page = journal.events_before(events.last().map_or(i64::MAX, |(id, _)| *id), PAGE)?;
            if page.is_empty() {
                break;
            }
            events.extend(page);
        }
        // Each turn, and whether it has been seen under the roots.
        let mut turns: Vec<(Turn, bool)> = Vec::new();
        let (mut places, mut ends_by_session) = (HashMap::new(), HashMap::new());
        events.retain(|(_, event)| self.session().is_none_or(|own| event.session.as_deref() == Some(own)));
        // Its command stands for a part, and may belong to a turn that ends before it.
        for (id, event) in events.into_iter().filter(|(_, event)| event.detail["part_of"].is_null()) {
            let is_here = self.session().is_some()
                || is_within(&event.path)
                || self.is_in_added_root(&event.roots, event.path.as_std_path())
                || files_of(&event).iter().any(|(file, _)| is_within(file));
            // A refused path is often outside the roots, so it goes with the rest of its turn.
            if !is_here && (!is(&event, Outcome::Refused) || event.action == "command") {
                continue;
            }
            if !ends_by_session.contains_key(&event.session) {
                ends_by_session.insert(event.session.clone(), journal.turn_ends(event.session.as_deref())?);
            }
            let ends = &ends_by_session[&event.session];
            let ended = ends.partition_point(|&end| end < id);
            let place = *places.entry((event.session.clone(), ended)).or_insert_with(|| {
                turns.push((blank_turn(&event, ended < ends.len()), false));
                turns.len() - 1
            });
            let (turn, is_shown) = &mut turns[place];
            // An undo shows in the turn that it took back.
            *is_shown |= is_here && event.reverts.is_none();
            if !event.undone && event.reverts.is_none() {
                turn.add_files(&event);
            }
            turn.events.push(event);
        }
        let mut turns: Vec<Turn> = turns.into_iter().filter(|(_, is_shown)| *is_shown).map(|(turn, _)| turn).collect();
        for turn in &mut turns {
            turn.events.reverse();
            turn.files.sort();
            turn.files.dedup();
        }
        Ok(turns)
    }
}

fn blank_turn(newest: &Event, has_ended: bool) -> Turn {
    let (number, agent, prompt, files, events, sources, ignored, unfinished) = Default::default();
    let (session, time) = (newest.session.clone(), newest.time);
    Turn { number, session, agent, prompt, has_ended, time, files, events, sources, ignored, unfinished }
}
