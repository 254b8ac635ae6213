//! Keeps an agent's tool from wiping a file that the agent has never seen.

use super::recorder::Saved;
use crate::change::{Op, Plan, Step};
use crate::error::{Code, Failure};
use crate::resolve::Target;
use crate::sys::Kind;

const USE_ENV_SET: &str = "Change one key with `saferoot env set` or the set_env tool, or append to the file. \
    If all of it is to go, pass `force: true` where the tool takes that, or ask the user";
const FORCE_NEEDS_JOURNAL: &str =
    "`force` needs a journal to keep the old content. Change one key with `saferoot env set`, or ask the user";

/// Whether a change may replace or delete a hidden file whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HiddenFiles {
    /// For a person's own command.
    Replace,
    Keep,
    /// For a tool that was given `force`.
    ReplaceIfSaved,
}

impl HiddenFiles {
    /// For an agent's tool that takes `force`.
    pub(crate) fn for_tool(is_forced: bool) -> Self {
        if is_forced { Self::ReplaceIfSaved } else { Self::Keep }
    }

    /// Gives up the plan if it may not go ahead. Returns whether it did.
    pub(crate) fn stop_before_saving(self, plan: &mut Plan<'_>) -> bool {
        self == Self::Keep && stop_at_hidden_file(plan, USE_ENV_SET)
    }

    /// As [`Self::stop_before_saving`], once it is known whether the old content is safe.
    pub(crate) fn stop_unless_saved(self, plan: &mut Plan<'_>, saved: &Result<Saved, Failure>) -> bool {
        self == Self::ReplaceIfSaved && matches!(saved, Ok(None)) && stop_at_hidden_file(plan, FORCE_NEEDS_JOURNAL)
    }
}

/// For a careful write.
pub(crate) fn require_not_hidden(target: &Target) -> Result<(), Failure> {
    if has_hidden_content(target) { Err(would_wipe(target, USE_ENV_SET)) } else { Ok(()) }
}

fn stop_at_hidden_file(plan: &mut Plan<'_>, advice: &str) -> bool {
    let Some(step) = plan.steps.iter().find(|step| wipes_hidden_file(plan, step)) else { return false };
    plan.abandon(step.receipt, would_wipe(&step.target, advice));
    true
}

fn wipes_hidden_file(plan: &Plan<'_>, step: &Step<'_>) -> bool {
    // An append, or a change of one key, builds on what is there.
    let keeps_content = plan.receipts[step.receipt].unseen || matches!(step.op, Op::Adjust(_));
    has_hidden_content(&step.target) && !keeps_content
}

fn has_hidden_content(target: &Target) -> bool {
    let has_content = target.stat().is_some_and(|stat| stat.kind == Kind::File && stat.len > 0);
    has_content && !target.is_readable() && !target.is_leftover()
}

fn would_wipe(target: &Target, advice: &str) -> Failure {
    let message = format!("this would wipe a hidden file, whose content you cannot see. {advice}");
    Failure::new(Code::Hidden, message).at(target.path())
}
