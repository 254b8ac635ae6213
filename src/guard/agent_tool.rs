//! Work that an agent's own tool will do. The guard can only say yes or no before it, and look after it.

use std::path::{Path, PathBuf};

use super::change::{Change, Source, perform};
use crate::commit::Mode;
use crate::decision::{Access, Decision};
use crate::error::{Code, Error, Failure};
use crate::footer;
use crate::guard::Guard;
use crate::guard::search::Search;
use crate::receipt::{Action, Receipt, footers};
use crate::resolve::Expect;
use crate::text::shortened;

const MAX_CAUSE_BYTES: usize = 300;

/// Why a call must not go ahead, in footers for the agent. It is recorded already.
pub(crate) struct Refusal(pub(crate) String);

fn refuse_read(guard: &Guard, decision: Decision) -> Refusal {
    let footer = footer::not_read(&decision);
    guard.committer.record_refusal(&decision.into());
    Refusal(footer)
}

fn admit(guard: &Guard, decision: Decision) -> Result<Decision, Refusal> {
    if decision.is_allowed() { Ok(decision) } else { Err(refuse_read(guard, decision)) }
}

/// Admits the reading of one file. The decision says where its path leads.
pub(crate) fn admit_read(guard: &Guard, path: &Path) -> Result<Decision, Refusal> {
    admit(guard, guard.check(path, Access::Read))
}

/// Admits a search of a file or folder, narrowed by a glob.
pub(crate) fn admit_search(guard: &Guard, path: &Path, glob: Option<&str>) -> Result<(), Refusal> {
    admit(guard, guard.resolver.check(path, Access::Read, Expect::Anything))?;
    let Some(glob) = glob else { return Ok(()) };
    admit_glob(guard, path, glob)?;
    // Some agents take a list, with blanks between its globs, or commas where there are no braces.
    let listed = glob.split_whitespace().flat_map(|piece| piece.split(|c| c == ',' && !piece.contains('{')));
    listed.filter(|piece| *piece != glob && !piece.is_empty()).try_for_each(|piece| admit_glob(guard, path, piece))
}

/// A hook cannot filter a search's results, but it can stop one whose glob names a secret.
pub(crate) fn admit_glob(guard: &Guard, folder: &Path, glob: &str) -> Result<(), Refusal> {
    let (before, choices, after) = glob
        .split_once('{')
        .and_then(|(before, rest)| rest.split_once('}').map(|(choices, after)| (before, choices, after)))
        .unwrap_or((glob, "", ""));
    let names = choices.split(',').map(|choice| format!("{before}{choice}{after}").replace("**/", "").replace('*', ""));
    let mut decisions = names.map(|name| guard.resolver.check_name(&folder.join(name), false, Access::Read));
    let Some(refused) = decisions.find(|decision| !decision.is_allowed()) else { return Ok(()) };
    let matches_a_secret =
        || guard.search(folder, &Search::names(glob).limit(1)).is_ok_and(|found| found.protected > 0);
    if !glob.contains('*') || matches_a_secret() {
        return Err(refuse_read(guard, Decision { path: glob.into(), ..refused }));
    }
    Ok(())
}

/// Whether a [`Change`] gives the very bytes that the agent's tool will leave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prediction {
    Exact,
    Rough,
}

/// Whether a change would land. The agent's own matching is looser than ours, so an edit that only
/// fails here is not refused.
fn rehearse(guard: &Guard, change: Change, rehearsal: &Guard) -> Result<bool, Refusal> {
    let is_write = matches!(change, Change::Write { .. });
    let receipts = perform(rehearsal, change);
    let is_final = |error: &Error| match error {
        Error::Refused(_) => true,
        Error::Failed(failure) => {
            matches!(failure.code(), Code::Journal | Code::Masked | Code::Hidden)
                || (failure.code() == Code::InvalidInput && is_write)
        }
    };
    if receipts.iter().filter_map(Receipt::error).any(is_final) {
        return Err(Refusal(footers(&guard.committer.recorded(receipts))));
    }
    Ok(receipts.iter().all(|receipt| receipt.error().is_none()))
}

/// The paths of a change. One that names none is recorded as an attempt.
fn paths_of(guard: &Guard, change: &Change) -> Result<Vec<PathBuf>, Failure> {
    change.paths().inspect_err(|failure| drop(guard.committer.reject(Path::new("."), failure.clone())))
}

/// Judges a change whose steps will come back to the guard one by one.
pub(crate) fn admit_change(guard: &Guard, change: Change) -> Result<Option<Refusal>, Failure> {
    paths_of(guard, &change)?;
    Ok(rehearse(guard, change, &guard.dry_run()).err())
}

/// Records that the agent's own tool gave up on a change. Returns the footers.
pub(crate) fn record_failure(guard: &Guard, paths: &[PathBuf], error: &str) -> String {
    // Later lines tend to quote the file.
    let cause = guard.mask(error.lines().next().unwrap_or_default());
    let failure =
        Failure::new(Code::NoChange, format!("the agent's own tool failed: {}", shortened(&cause, MAX_CAUSE_BYTES)));
    footers(&Vec::from_iter(paths.iter().map(|path| guard.committer.reject(path, failure.clone()))))
}

/// Judges a change, and keeps what it will replace under the name `call`.
pub(crate) fn announce(
    guard: &Guard,
    call: &str,
    change: Change,
    forecast: Prediction,
) -> Result<Option<Refusal>, Failure> {
    let paths = paths_of(guard, &change)?;
    let rehearsal = if forecast == Prediction::Exact { announcing(guard, call) } else { guard.dry_run() };
    let would_land = match rehearse(guard, change, &rehearsal) {
        Ok(would_land) => would_land,
        Err(refusal) => return Ok(Some(refusal)),
    };
    if (forecast == Prediction::Rough || !would_land)
        && let Err(receipt) = guard.history().announce_unknown(call, &paths)
    {
        return Ok(Some(Refusal(footers(&guard.committer.recorded(vec![*receipt])))));
    }
    Ok(None)
}

/// Looks at what `call` left. Returns its footers.
pub(crate) fn check(guard: &Guard, call: &str, change: &Change) -> Result<String, Failure> {
    let lines = guard.history().check_announced(call)?;
    Ok(match change {
        _ if !lines.is_empty() => lines.join("\n"),
        Change::Write { path, content: Source::Bytes(content), .. } => {
            guard.history().check_unannounced(path, content).footer()
        }
        _ => footer::not_verified("the file was not seen before the change"),
    })
}

/// Work on another machine. This disk says nothing about its paths, so they are judged by name.
pub(crate) mod remote {
    use super::{Access, Action, Change, Failure, Guard, Path, PathBuf, Receipt, Refusal, admit, footers};

    pub(crate) fn is_readable(guard: &Guard, path: &Path) -> bool {
        guard.resolver.check_name(path, false, Access::Read).is_allowed()
    }

    pub(crate) fn admit_read(guard: &Guard, path: &Path) -> Result<(), Refusal> {
        admit(guard, guard.resolver.check_name(path, false, Access::Read)).map(drop)
    }

    pub(crate) fn admit_change(guard: &Guard, change: &Change) -> Result<Option<Refusal>, Failure> {
        let builds_on_content = !matches!(change, Change::Write { .. });
        let accesses: &[Access] = if builds_on_content { &[Access::Write, Access::Read] } else { &[Access::Write] };
        for path in change.paths()? {
            for &access in accesses {
                let decision = guard.resolver.check_name(&path, false, access);
                if !decision.is_allowed() {
                    let mut receipt =
                        Receipt::new(Action::Write, &decision.resolved.clone().map_or(path, PathBuf::from));
                    receipt.fail(decision);
                    return Ok(Some(Refusal(footers(&guard.committer.recorded(vec![receipt])))));
                }
            }
        }
        Ok(None)
    }
}

/// The same guard, with changes judged and their previous versions kept, but left for `call` to make.
fn announcing(guard: &Guard, call: &str) -> Guard {
    guard.with(|committer| committer.mode = Mode::Announce(call.to_owned()))
}
