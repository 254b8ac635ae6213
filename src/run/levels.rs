//! Finds out which levels of confinement this machine gives.

use std::path::Path;

use super::backend::{self, NotStarted};
use super::inside::is_inside;
use super::invocation::{Dotenv, Invocation, Level};
use super::{confined, temp};
use crate::footer;
use crate::guard::Guard;

const WRITES_LACKS: &str = "it keeps writes in the roots, with checkpoints and masking. Programs can still read \
    secrets, and a change to a protected file in a root is reported and not stopped.";

/// Why a level cannot be had, and which one can.
pub(super) fn with_offer(guard: &Guard, level: Level, cause: &str) -> String {
    if is_inside() {
        return "this command is confined already, by an outer `saferoot run`. Leave the inner one out.".to_owned();
    }
    let offer = if level == Level::Full && probe(guard, Level::Writes).is_ok() {
        "`--confine writes` limits writes, but hides no secret"
    } else {
        "`--confine none` only asks for approval"
    };
    format!("confinement level {level} cannot be had: {cause}. On offer: {offer}.")
}

/// Says what is lost by falling back. A session is told once.
pub(super) fn fallback_notice(guard: &Guard) -> Option<String> {
    temp::is_first_in_session(guard, "fallback").then(|| {
        footer::remark(format_args!(
            "confinement is at level writes, since user namespaces are blocked here: {WRITES_LACKS}"
        ))
    })
}

/// Sets a level up in a throwaway child.
fn probe(guard: &Guard, level: Level) -> Result<(), String> {
    let invocation = Invocation {
        words: ["/bin/sh", "-c", ":"].map(str::to_owned).into(),
        wrapped: None,
        level,
        or_weaker: false,
        dotenv: Dotenv::default(),
        masks_unasked: false,
        allow_read: Vec::new(),
        allow_write: Vec::new(),
        reports_folder: false,
        takes_checkpoint: false,
    };
    let layout = confined::explain(guard, &invocation).map_err(|failure| failure.to_string())?;
    let temp = temp::private_folder().map_err(|failure| failure.to_string())?;
    match backend::run_confined(invocation.command(), &layout, temp.path(), Path::new("/"), &mut |_| {}) {
        Err(NotStarted::Unconfined(cause) | NotStarted::NoNamespaces(cause)) => Err(cause),
        Err(NotStarted::Failed(failure)) => Err(failure.to_string()),
        _ => Ok(()),
    }
}

/// The strongest level that this machine gives, and why it gives no stronger one.
pub(crate) fn best_level(guard: &Guard) -> (Level, Option<String>) {
    match probe(guard, Level::Full) {
        Err(_) if is_inside() => (Level::Writes, Some("an outer `saferoot run` confines this check".to_owned())),
        Ok(()) => (Level::Full, None),
        Err(cause) if probe(guard, Level::Writes).is_ok() => {
            (Level::Writes, Some(format!("{WRITES_LACKS} For `full`: {cause}")))
        }
        Err(cause) => (Level::None, Some(cause)),
    }
}
