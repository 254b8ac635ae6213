//! What a path in a git folder is, by its name alone.

use crate::journal::{GitFile, is_loose};
use crate::sys::Kind;

/// The refs outside `refs/` that name an operation in progress.
pub(super) const OPERATION_REFS: [&str; 3] = ["CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"];
const CHECKOUTS_OWN_REFS: [&str; 3] = ["refs/bisect/", "refs/worktree/", "refs/rewritten/"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// Its name says what it holds, so it only ever needs to come back.
    Object,
    /// Git makes it again from the objects, so it is not copied.
    Derived,
    Ref,
    Reflog,
    Index,
    Config,
    /// It says which programs git starts, or where it looks for that.
    Hook,
    /// The state of a merge, a rebase or their kin.
    Operation,
    /// It changes all the time, and comes back only with the whole repository.
    Noise,
    Plain,
}

/// A name's checkout and the rest. The main checkout is "", and a linked one `worktrees/NAME/`.
pub(super) fn split_checkout(name: &str) -> (&str, &str) {
    let end = name.strip_prefix("worktrees/").and_then(|rest| rest.find('/')).map_or(0, |at| "worktrees//".len() + at);
    name.split_at(end)
}

pub(super) fn checkout_of(name: &[u8]) -> String {
    split_checkout(&String::from_utf8_lossy(name)).0.to_owned()
}

pub(super) fn class_of(name: &[u8]) -> Class {
    let text = String::from_utf8_lossy(name);
    let rest = split_checkout(&text).1;
    let (first, inner) = rest.split_once('/').unwrap_or((rest, ""));
    let is_in_pack = [".pack", ".idx", ".promisor", ".mtimes"].iter().any(|end| inner.ends_with(end));
    match first {
        "objects" if is_loose(name) || is_in_pack => Class::Object,
        "objects" if inner == "info/alternates" => Class::Plain,
        "objects" => Class::Derived,
        "lfs" if inner.starts_with("objects/") => Class::Object,
        _ if first.starts_with("sharedindex.") => Class::Object,
        "HEAD" | "refs" | "packed-refs" | "reftable" => Class::Ref,
        _ if OPERATION_REFS.contains(&first) => Class::Ref,
        "logs" => Class::Reflog,
        "index" => Class::Index,
        "config" | "config.worktree" => Class::Config,
        "hooks" if rest.ends_with(".sample") => Class::Plain,
        "hooks" | "commondir" => Class::Hook,
        "rebase-merge" | "rebase-apply" | "sequencer" | "SQUASH_MSG" => Class::Operation,
        "FETCH_HEAD" | "ORIG_HEAD" | "AUTO_MERGE" | "MERGE_RR" | "lfs" | "rr-cache" => Class::Noise,
        _ if first.starts_with("MERGE_") || first.starts_with("BISECT_") => Class::Operation,
        _ if first.ends_with("_EDITMSG") || first.starts_with("gc.") || first.starts_with("fsmonitor") => Class::Noise,
        "info" if inner == "refs" => Class::Noise,
        _ => Class::Plain,
    }
}

/// Git's locks and temporary files, and saferoot's own. They are not recorded.
pub(super) fn is_temporary(name: &[u8]) -> bool {
    let leaf = name.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let is_in_objects = name.starts_with(b"objects/") && (leaf.starts_with(b"tmp_") || leaf.starts_with(b".tmp-"));
    let is_lent_config = || leaf.starts_with(b"saferoot-") && name.len() == checkout_of(name).len() + leaf.len();
    let is_ours = leaf.starts_with(b".saferoot-") || is_lent_config();
    leaf.ends_with(b".lock") || is_in_objects || is_ours || name == b"lfs/tmp"
}

/// Whether a ref, without its checkout, is one that each checkout has for itself.
pub(super) fn is_checkouts_own(name: &str) -> bool {
    !name.starts_with("refs/") || CHECKOUTS_OWN_REFS.iter().any(|start| name.starts_with(start))
}

/// Whether a ref mirrors another repository.
pub(super) fn is_remote_tracking(name: &str) -> bool {
    name.starts_with("refs/remotes/") || name.starts_with("refs/prefetch/")
}

/// As in `branch main`.
pub(super) fn ref_title(name: &str) -> String {
    let titled = |start: &str, title: &str| Some(format!("{title} {}", name.strip_prefix(start)?));
    titled("refs/heads/", "branch").or_else(|| titled("refs/tags/", "tag")).unwrap_or_else(|| format!("git's {name}"))
}

/// Whether two states of one name hold the same.
pub(super) fn is_same(one: Option<&GitFile>, other: Option<&GitFile>) -> bool {
    let (Some(one), Some(other)) = (one, other) else { return one.is_none() && other.is_none() };
    let has_same_content = match (one.kind, one.hash.zip(other.hash)) {
        (Kind::File, Some((one, other))) => one == other,
        // Git touches an object that it would have written again.
        (Kind::File, None) if class_of(&one.name) == Class::Object => one.len == other.len,
        (Kind::File, None) => (one.len, one.modified) == (other.len, other.modified),
        _ => one.target == other.target,
    };
    (one.kind, one.mode) == (other.kind, other.mode) && has_same_content
}
