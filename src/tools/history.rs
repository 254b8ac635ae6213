//! The tools that use the journal. They reach this connection's changes alone.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Arguments, Call, bad_arguments};
use crate::error::{Error, Failure};

use super::reply::Reply;
use crate::history::report;
use crate::history::{Conflicts, Undo, UndoOptions};
use crate::text::shortened;

const MAX_PATCH_BYTES: usize = 1 << 20;

fn which(call: &Call, id: Option<u64>, to: Option<u64>, turn: bool, all: bool) -> Result<Undo, Failure> {
    let chosen = [id.map(Undo::Id), to.map(Undo::To), turn.then_some(Undo::Turn), all.then_some(Undo::Session)];
    match chosen.into_iter().flatten().collect::<Vec<_>>()[..] {
        [] => Ok(if call.guard.session().is_some() { Undo::LastOfSession } else { Undo::Last }),
        [one] => Ok(one),
        _ => Err(bad_arguments("give only one of `id`, `to`, `turn` and `all`")),
    }
}

/// Take back this connection's last change, the one with a receipt's id, its last turn, or all of them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TakeBack {
    id: Option<u64>,
    /// This change and all later ones
    to: Option<u64>,
    #[serde(default)]
    turn: bool,
    #[serde(default)]
    all: bool,
    /// Only what lies at or beneath this path
    path: Option<PathBuf>,
    #[serde(default, rename = "dryRun", alias = "dry_run")]
    dry_run: bool,
    /// Take back what can be, and pass over what has changed since
    #[serde(default)]
    skip_conflicts: bool,
}

impl Arguments for TakeBack {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let conflicts = if self.skip_conflicts { Conflicts::Skip } else { Conflicts::Stop };
        let mut options = UndoOptions::new().conflicts(conflicts).among(call.own.ids().clone());
        if let Some(path) = self.path {
            options = options.path(path);
        }
        let guard = if self.dry_run { call.guard.dry_run() } else { call.guard.clone() };
        let receipts = guard.undo_with(which(call, self.id, self.to, self.turn, self.all)?, &options)?;
        Ok(Reply::of_receipts("", call.owning(receipts)))
    }
}

/// Show this connection's last change as a patch, or the one with a receipt's id, its last turn, or all of them.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Diff {
    id: Option<u64>,
    #[serde(default)]
    turn: bool,
    #[serde(default)]
    all: bool,
    /// Only count each file's lines
    #[serde(default)]
    stat: bool,
}

impl Arguments for Diff {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let own = call.own.ids().clone();
        let files = call.guard.history().diff_among(which(call, self.id, None, self.turn, self.all)?, Some(&own))?;
        Ok(Reply::text(if files.is_empty() {
            report::NO_CHANGES.to_owned()
        } else if self.stat {
            report::stat_text(&files)
        } else {
            shortened(&String::from_utf8_lossy(&report::patch_text(&files)), MAX_PATCH_BYTES).into_owned()
        }))
    }
}

/// Sum up this session's recent turns: files, refusals and what cannot be undone.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Status {}

impl Arguments for Status {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let turns = call.guard.status(report::USUAL_TURNS)?;
        let objects: Value = turns.iter().map(report::turn_as_json).collect();
        let layout = report::Layout {
            top: call.guard.own_project().cwd(),
            height: Some(4 * report::USUAL_HEIGHT),
            has_colours: false,
        };
        Ok(Reply::text(report::status_text(layout, &turns)).with(json!({"turns": objects})))
    }
}

/// List this turn's changes that did not land. Call it before saying that files are saved.
#[derive(Deserialize, JsonSchema)]
pub(super) struct TurnFooter {
    /// Start a new turn afterwards
    #[serde(default)]
    end_turn: bool,
}

impl Arguments for TurnFooter {
    fn run(self, call: &Call) -> Result<Reply, Error> {
        let report = if self.end_turn { call.guard.end_turn()? } else { call.guard.turn_report()? };
        let text = if report.all_landed() { "Every change landed.".to_owned() } else { report.to_string() };
        Ok(Reply::text(text).with(json!({"count": report.lines.len(), "lines": report.lines})))
    }
}
