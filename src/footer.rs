//! Every line that starts with `[saferoot]`.
//!
//! Agents are told to trust these lines, so each is built here, and each is kept to one line: a
//! file's name cannot forge the next.

use std::fmt::Display;

use crate::text::{counted, one_line};

const TAG: &str = "[saferoot] ";

/// A line with no verdict: a hint, or a word on what was left out.
pub(crate) fn remark(text: impl Display) -> String {
    format!("{TAG}{}", one_line(&text.to_string()))
}

/// A note, to go at the end of a line.
pub(crate) fn note(text: impl AsRef<str>) -> String {
    format!(" [{}]", one_line(text.as_ref()))
}

pub(crate) fn verified(what: impl Display) -> String {
    remark(format_args!("VERIFIED {what}"))
}

pub(crate) fn dry_run(what: impl Display) -> String {
    remark(format_args!("DRY RUN, nothing written: would have {what}"))
}

pub(crate) fn not_written(path: impl Display, cause: impl Display) -> String {
    remark(format_args!("NOT WRITTEN {path}: {cause}"))
}

pub(crate) fn mismatch(path: impl Display, cause: impl Display) -> String {
    remark(format_args!("MISMATCH {path}: {cause}"))
}

pub(crate) fn not_read(refusal: impl Display) -> String {
    remark(format_args!("NOT READ {refusal}"))
}

pub(crate) fn not_searched(cause: impl Display) -> String {
    remark(format_args!("NOT SEARCHED {cause}"))
}

pub(crate) fn not_verified(cause: impl Display) -> String {
    remark(format_args!("NOT VERIFIED: {cause}"))
}

pub(crate) fn changed(what: impl Display) -> String {
    remark(format_args!("CHANGED {what}"))
}

pub(crate) fn not_checkpointed(cause: impl Display) -> String {
    remark(format_args!("not checkpointed, so there is no undo for this command: {cause}"))
}

pub(crate) fn unchecked_call(cause: impl Display) -> String {
    remark(format_args!("BLOCKED, since the call could not be checked: {cause}"))
}

pub(crate) fn protected_name(verb: &str, path: impl Display, rule: &str) -> String {
    let advice = "Look at it before trusting it.";
    remark(format_args!("PROTECTED NAME {verb} during the command: {path} (rule {rule}). {advice}"))
}

pub(crate) fn skipped(protected: usize) -> String {
    remark(format_args!("{} skipped", counted(protected, "protected file")))
}

/// A footer's text, for a list in which the tag would only repeat.
pub(crate) fn without_tag(footer: &str) -> &str {
    footer.strip_prefix(TAG).unwrap_or(footer)
}

pub(crate) fn allowed(command: &str, why: &str) -> String {
    remark(format_args!("ALLOWED {command}: {why}"))
}

pub(crate) fn not_run(command: &str, why: &str) -> String {
    remark(format_args!("NOT RUN {command}: {why}"))
}

pub(crate) fn asked(command: &str, why: &str) -> String {
    remark(format_args!("ASKED {command}: {why}"))
}
