//! Writes to disks and to the kernel's switches, whichever program makes them.

use std::path::{Path, PathBuf};

use super::operands::{FileEffect, Use};
use crate::approvals::arguments::{Arguments, is_one_of};
use crate::approvals::catalog::DATA;
use crate::approvals::findings::Findings;
use crate::approvals::shell::Command;
use crate::approvals::word::Word;

const RESETS_MACHINE: &str = "/proc/sysrq-trigger";

pub(super) fn inspect(command: &Command, arguments: &Arguments<'_>, uses: &[Use], found: &mut Findings) {
    let is_shredded = matches!(command.program.as_str(), "shred" | "srm");
    for file in uses {
        let is_overwritten = matches!(file.effect, FileEffect::Write | FileEffect::Replace) || is_shredded;
        if is_overwritten && !command.program.starts_with("mk") {
            let path = followed(command, &file.word);
            if device_name(&path).is_some_and(|name| is_one_of(name, &DATA.lists.disks)) {
                found.add(if command.program == "dd" {
                    "dd to raw block device"
                } else {
                    "redirect to raw block device"
                });
            } else if path == Path::new(RESETS_MACHINE) {
                found.add("system shutdown/reboot");
            }
        }
        if command.program == "dd"
            && !file.is_redirect()
            && may_be_device(command, &file.word)
            && !arguments.asks_for_help()
        {
            found.add("disk copy");
        }
    }
}

/// Whether it is a device that holds data, or is not known well enough to tell.
pub(super) fn may_be_device(command: &Command, word: &Word) -> bool {
    let is_unknown = word.unknown_at == Some(0) && Path::new(&word.text).extension().is_none();
    is_unknown || device_name(&followed(command, word)).is_some_and(|name| !is_one_of(name, &DATA.lists.streams))
}

/// The path, or the device that it is a link to.
fn followed(command: &Command, word: &Word) -> PathBuf {
    let path = command.place(&word.text);
    let is_stream = device_name(&path).is_some_and(|name| is_one_of(name, &DATA.lists.streams));
    let is_link = !is_stream && !command.is_remote && path.is_symlink();
    is_link.then(|| dunce::canonicalize(&path).ok()).flatten().filter(|real| real.starts_with("/dev")).unwrap_or(path)
}

fn device_name(path: &Path) -> Option<&str> {
    path.strip_prefix("/dev").ok().filter(|name| !name.starts_with("shm"))?.to_str()
}
