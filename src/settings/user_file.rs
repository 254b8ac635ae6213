//! Settings files that the user's own commands change, though the policy keeps agents from them.
//! They are locked, replaced and read back like any other file.

use std::path::Path;

use crate::change::read_whole;
use crate::change::{Content, Metadata, Op, Plan, Put, judge_one_locked, require_writable};
use crate::decision::Access;
use crate::error::{At, Code, Error, Failure};
use crate::receipt::{Action, Receipt};
use crate::resolve::{Expect, Resolver};

const MAX_SETTINGS_BYTES: u64 = 8 << 20;

/// `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>, Failure> {
    crate::sys::read_settings(path, MAX_SETTINGS_BYTES)
        .map_err(|error| Failure::new(Code::Config, format!("cannot be read: {error}")).at(path))
}

/// Replaces a file's text, where `None` stands for no file. A new file is private.
pub(crate) fn update(
    path: &Path,
    change: impl FnOnce(Option<&str>) -> Result<Option<String>, Failure>,
) -> Result<(), Failure> {
    let attempt = || -> Result<(), Error> {
        let resolver = Resolver::without_rules(path)?;
        let (target, locks) = judge_one_locked(|| resolver.judge(path, Access::Write, Expect::File))?;
        let old = target.stat().map(|_| read_whole(&target, MAX_SETTINGS_BYTES)).transpose()?;
        let old = old
            .map(String::from_utf8)
            .transpose()
            .map_err(|_| Failure::new(Code::Config, "the file is not UTF-8 text"))?;
        let new = change(old.as_deref())?;
        if new == old {
            return Ok(());
        }
        require_writable(&target)?;
        let metadata = Metadata { mode: old.is_none().then_some(0o600), ..Metadata::default() };
        let mut plan = Plan::new(locks);
        plan.report(Receipt::new(Action::Edited, target.path()));
        plan.add(
            target,
            new.map_or(Op::Remove, |text| Put::op(Content::Bytes(text.into_bytes().into()), metadata)),
            None,
        );
        plan.stage()?;
        plan.land();
        plan.verify();
        plan.into_receipts().remove(0).into_result().map(drop)
    };
    attempt()
        .map_err(|error| match error {
            Error::Failed(failure) => failure,
            Error::Refused(decision) => Failure::new(Code::Config, decision.explanation()),
        })
        .at(path)
}

/// As [`update`], provided that the file still holds `old`.
pub(crate) fn replace(path: &Path, old: Option<&str>, new: Option<String>) -> Result<(), Failure> {
    update(path, |now| if now == old { Ok(new) } else { Err(crate::resolve::changed_meanwhile()) })
}
