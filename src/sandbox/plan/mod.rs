//! Works out what a command may write and see: facts about the machine, a cover for each protected path, and
//! from those a layout. Nothing is started here.

pub(super) mod covers;
pub(super) mod facts;
pub(super) mod layout;
mod ssh;
pub(super) mod stand_in;

use self::covers::Covers;
use self::facts::Facts;
use self::layout::Layout;
use super::invocation::Invocation;
use crate::approvals::{Granted, Outline};
use crate::project::Project;

pub(super) fn plan(
    project: &Project,
    invocation: &Invocation,
    outline: &Outline,
    granted: &Granted,
) -> (Facts, Covers, Layout) {
    let mut facts = facts::gather(project, invocation, outline, granted);
    let covers = covers::choose(project, invocation, outline, granted, &mut facts);
    let layout = Layout::new(invocation.level, &facts, &covers);
    (facts, covers, layout)
}
