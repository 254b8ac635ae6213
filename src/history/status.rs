//! The recent turns, each summed up.

use std::collections::HashMap;
use std::time::SystemTime;

use camino::Utf8PathBuf;

use crate::error::Failure;
use crate::history::History;
use crate::journal::{Event, Outcome};

/// How far back the turns are sought.
const MOST_EVENTS: usize = 20_000;
const PAGE: i64 = 256;

/// One turn of one session.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Turn {
    /// `None` for what was done with no session named.
    pub session: Option<String>,
    /// Whether the session has ended this turn.
    pub has_ended: bool,
    /// When its newest event began.
    pub time: SystemTime,
    /// The files that it changed and that are not taken back, in order of name. Of one command, the first 100.
    pub files: Vec<Utf8PathBuf>,
    /// Its changes, commands and refusals, oldest first.
    pub events: Vec<Event>,
}

impl Turn {
    /// The commands that ran, or were about to.
    pub fn commands(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.action == "command" && event.status != Outcome::Refused.as_str())
    }

    /// The reads, changes and commands that were refused.
    pub fn refusals(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.status == Outcome::Refused.as_str())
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
}

/// The files that an event says were changed.
fn files_of(event: &Event) -> Vec<Utf8PathBuf> {
    match event.detail["files"].as_array() {
        Some(files) => files.iter().filter_map(|file| file["path"].as_str()).map(Utf8PathBuf::from).collect(),
        None if event.status == Outcome::Verified.as_str() && event.action != "unchanged" => vec![event.path.clone()],
        None if event.status == Outcome::Changed.as_str() => vec![event.path.clone()],
        None => Vec::new(),
    }
}

impl History {
    /// Up to `most` turns, newest first: those of the guard's session, or with none named all under the roots.
    pub(crate) fn status(&self, most: usize) -> Result<Vec<Turn>, Failure> {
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
        for (id, event) in events
            .into_iter()
            .filter(|(_, event)| self.session().is_none_or(|own| event.session.as_deref() == Some(own)))
        {
            // Its command stands for it, and may belong to a turn that ends before it.
            if !event.detail["part_of"].is_null() {
                continue;
            }
            let files = files_of(&event);
            let is_here = self.session().is_some() || is_within(&event.path) || files.iter().any(is_within);
            // A refused path is often outside the roots, so it goes with the rest of its turn.
            if !is_here && (event.status != Outcome::Refused.as_str() || event.action == "command") {
                continue;
            }
            if !ends_by_session.contains_key(&event.session) {
                ends_by_session.insert(event.session.clone(), journal.turn_ends(event.session.as_deref())?);
            }
            let ends = &ends_by_session[&event.session];
            let number = ends.partition_point(|&end| end < id);
            let place = *places.entry((event.session.clone(), number)).or_insert_with(|| {
                let turn = Turn {
                    session: event.session.clone(),
                    has_ended: number < ends.len(),
                    time: event.time,
                    files: Vec::new(),
                    events: Vec::new(),
                };
                turns.push((turn, false));
                turns.len() - 1
            });
            let (turn, is_shown) = &mut turns[place];
            // An undo shows in the turn that it took back.
            *is_shown |= is_here && event.reverts.is_none();
            if !event.undone && event.reverts.is_none() {
                turn.files.extend(files);
            }
            turn.events.push(event);
        }
        let mut turns: Vec<Turn> =
            turns.into_iter().filter(|(_, is_shown)| *is_shown).map(|(turn, _)| turn).take(most).collect();
        for turn in &mut turns {
            turn.events.reverse();
            turn.files.sort();
            turn.files.dedup();
        }
        Ok(turns)
    }
}
