//! Finds out which levels of confinement this machine gives.

use std::path::Path;

use super::inside::is_inside;
use super::invocation::{Invocation, Level};
use super::kernel::{self, NotStarted};
use super::notice::Notice;
use super::{Sandbox, temp};

const WRITES_LACKS: &str = "it keeps writes in the roots, and hides the secrets outside them. In a root, programs can \
    read secrets, which are masked, and a change to a protected file is reported and not stopped.";

/// Says what is lost by falling back.
pub(super) fn fallback_notice() -> Notice {
    Notice::remark(format_args!(
        "confinement is at level writes, since user namespaces are blocked here: {WRITES_LACKS}"
    ))
}

impl Sandbox<'_> {
    /// Why a level cannot be had, and which one can.
    pub(crate) fn with_offer(&self, level: Level, cause: &str) -> String {
        if is_inside() {
            return "this command is confined already, by an outer `saferoot run`. Leave the inner one out.".to_owned();
        }
        let offer = if level == Level::Full && self.probe(Level::Writes).is_ok() {
            "`--confine writes` limits writes, but hides no secret in the roots"
        } else {
            "`--confine none` only asks for approval"
        };
        format!("confinement level {level} cannot be had: {cause}. On offer: {offer}.")
    }

    /// The strongest level that this machine gives, and why it gives no stronger one.
    pub(crate) fn best_level(&self) -> (Level, Option<String>) {
        match self.probe(Level::Full) {
            Err(_) if is_inside() => (Level::Writes, Some("an outer `saferoot run` confines this check".to_owned())),
            Ok(()) => (Level::Full, None),
            Err(cause) if self.probe(Level::Writes).is_ok() => {
                (Level::Writes, Some(format!("{WRITES_LACKS} For `full`: {cause}")))
            }
            Err(cause) => (Level::None, Some(cause)),
        }
    }

    /// Sets a level up in a throwaway child.
    fn probe(&self, level: Level) -> Result<(), String> {
        let invocation = Invocation::new(["/bin/sh", "-c", ":"].map(str::to_owned).into(), level);
        let layout = self.explain(&invocation).map_err(|failure| failure.to_string())?;
        let temp = temp::private_folder().map_err(|failure| failure.to_string())?;
        let command = invocation.command(&invocation.outline(self.project));
        match kernel::run_confined(command, &layout, temp.path(), Path::new("/")) {
            Err(NotStarted::Unconfined(cause) | NotStarted::NoNamespaces(cause)) => Err(cause),
            Err(NotStarted::Failed(failure)) => Err(failure.to_string()),
            _ => Ok(()),
        }
    }
}
