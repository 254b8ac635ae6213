//! The released Rust API. Nothing here runs: it stops compiling if an item goes or changes.

#![allow(dead_code, clippy::type_complexity)]

use std::error::Error as StdError;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::io::Read;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use saferoot::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Each type has each trait, and may be shared between threads.
macro_rules! implement {
    ($($type:ty),+: $($bounds:tt)+) => {{
        fn check<T: Debug + Send + Sync + Unpin + 'static + $($bounds)+>() {}
        $(check::<$type>();)+
    }};
}

macro_rules! fields {
    ($type:ty { $($name:ident: $field:ty),+ }) => {
        $(let _: fn($type) -> $field = |value| value.$name;)+
    };
}

/// The variants in order. `as` shows their numbers, so those are released too.
macro_rules! variants {
    ($type:ident: $($name:ident),+) => {
        const {
            let all = [$($type::$name),+];
            let mut index = 0;
            while index < all.len() {
                assert!(all[index] as usize == index, "add new variants at the end");
                index += 1;
            }
        }
        implement!($type: Copy + Eq);
    };
}

/// The function takes and returns exactly these types.
macro_rules! signatures {
    ($($function:path: $type:ty;)+) => {
        $(let _: $type = $function;)+
    };
}

// In these functions the type parameters stand for `impl Trait` arguments, so a narrower bound fails.

fn environment<P: AsRef<Path>, B: Into<std::path::PathBuf>, N: Into<OsString>, V: Into<OsString>>() {
    implement!(Environment, GuardBuilder, Guard: Clone + UnwindSafe + RefUnwindSafe);
    implement!(GuardBuilder: Default);
    signatures! {
        Environment::new: fn(B) -> Environment;
        Environment::from_process: fn() -> Result<Environment, Failure>;
        Environment::with_var: fn(Environment, N, V) -> Environment;
        Environment::with_working_directory: fn(Environment, P) -> Environment;
    }
}

fn guard<P: AsRef<Path>, S: Into<String>>() {
    signatures! {
        GuardBuilder::environment: fn(GuardBuilder, Environment) -> GuardBuilder;
        GuardBuilder::working_directory: fn(GuardBuilder, P) -> GuardBuilder;
        GuardBuilder::root: fn(GuardBuilder, P) -> GuardBuilder;
        GuardBuilder::read_root: fn(GuardBuilder, P) -> GuardBuilder;
        GuardBuilder::policy_file: fn(GuardBuilder, P) -> GuardBuilder;
        GuardBuilder::session: fn(GuardBuilder, S) -> GuardBuilder;
        GuardBuilder::build: fn(GuardBuilder) -> Result<Guard, Failure>;
        Guard::from_env: fn() -> Result<Guard, Failure>;
        Guard::builder: fn() -> GuardBuilder;
        Guard::dry_run: fn(&Guard) -> Guard;
        Guard::with_session: fn(&Guard, S) -> Guard;
        Guard::check: fn(&Guard, P, Access) -> Decision;
        Guard::rules: fn(&Guard) -> &[Rule];
        Guard::roots: fn(&Guard) -> &[Roots];
    }
}

fn policy() {
    variants!(Access: Read, Write);
    variants!(Verdict: InvalidPath, Protected, SpecialFile, OutsideRoot, Allow);
    implement!(Access, Verdict, Decision: Clone + Display + Serialize + DeserializeOwned);
    implement!(Rule, Roots: Clone + Serialize);
    fields!(Decision { path: Utf8PathBuf, resolved: Option<Utf8PathBuf>, access: Access, verdict: Verdict });
    fields!(Decision { rule: Option<String>, pattern: Option<String>, source: Option<String>, locked: bool });
    fields!(Decision { reason: Option<String>, remedy: Option<String>, trace: Vec<String> });
    fields!(Rule { id: String, paths: Vec<String>, except: Vec<String>, deny: Vec<Access> });
    fields!(Rule { locked: bool, reason: String, remedy: Option<String>, source: String });
    fields!(Roots { source: String, access: Access, folders: Vec<Utf8PathBuf> });
    let _: fn(&Decision) -> bool = Decision::is_allowed;
}

fn errors() {
    variants!(Code: NotFound, AlreadyExists, PermissionDenied, ReadOnly, NoSpace, NotEmpty, Conflict, Busy, NoMatch,
        Ambiguous, NoChange, InvalidInput, TooLarge, Config, Journal, Mismatch, Aborted, Partial, Cancelled,
        Unsupported, Io);
    implement!(Code: Serialize);
    implement!(Error: Clone + StdError + From<Decision> + From<Failure>);
    implement!(Failure: Clone + StdError + From<std::io::Error> + From<serde_json::Error>);
    signatures! {
        Error::Refused: fn(Box<Decision>) -> Error;
        Error::Failed: fn(Failure) -> Error;
        Failure::code: fn(&Failure) -> Code;
        Failure::path: fn(&Failure) -> Option<&Utf8Path>;
        Failure::message: fn(&Failure) -> &str;
    }
}

fn reads<P: AsRef<Path>>() {
    variants!(FileKind: File, Directory, Link, Special);
    implement!(FileKind, ListEntry: Clone + Serialize);
    implement!(FileInfo: Clone);
    implement!(Reader: Read);
    fields!(ListEntry { name: String, kind: FileKind, bytes: Option<u64>, protected: bool });
    fields!(FileInfo { path: Utf8PathBuf, kind: FileKind, bytes: u64, mode: u32 });
    fields!(FileInfo { created: Option<SystemTime>, modified: Option<SystemTime>, accessed: Option<SystemTime> });
    signatures! {
        Guard::open: fn(&Guard, P) -> Result<Reader, Error>;
        Guard::read: fn(&Guard, P) -> Result<Vec<u8>, Error>;
        Guard::read_to_string: fn(&Guard, P) -> Result<String, Error>;
        Guard::list: fn(&Guard, P) -> Result<Vec<ListEntry>, Error>;
        Guard::info: fn(&Guard, P) -> Result<FileInfo, Error>;
        Reader::from_line: fn(Reader, u64) -> Reader;
        Reader::at_most_lines: fn(Reader, u64) -> Reader;
    }
}

fn changes<P: AsRef<Path>, Q: AsRef<Path>, C: AsRef<[u8]>, R: Read, S: Into<String>>() {
    implement!(WriteOptions: Clone + Default);
    signatures! {
        Guard::write: fn(&Guard, P, C) -> Receipt;
        Guard::append: fn(&Guard, P, C) -> Receipt;
        Guard::write_with: fn(&Guard, P, R, &WriteOptions) -> Receipt;
        Guard::edit: fn(&Guard, P, &[Edit]) -> Receipt;
        Guard::set_env: fn(&Guard, P, &str, &str) -> Receipt;
        Guard::unset_env: fn(&Guard, P, &str) -> Receipt;
        Guard::patch: fn(&Guard, C) -> Vec<Receipt>;
        Guard::rename: fn(&Guard, P, Q) -> Receipt;
        Guard::remove: fn(&Guard, P) -> Receipt;
        Guard::remove_all: fn(&Guard, P) -> Receipt;
        Guard::create_dir: fn(&Guard, P) -> Receipt;
        WriteOptions::new: fn() -> WriteOptions;
        WriteOptions::append: fn(WriteOptions, bool) -> WriteOptions;
        WriteOptions::create_new: fn(WriteOptions, bool) -> WriteOptions;
        WriteOptions::expect_sha256: fn(WriteOptions, S) -> WriteOptions;
    }
}

fn edits<O: Into<Vec<u8>>, N: Into<Vec<u8>>>() {
    implement!(Edit: Clone);
    signatures! {
        Edit::new: fn(O, N) -> Edit;
        Edit::all: fn(Edit) -> Edit;
    }
}

fn receipts() {
    variants!(Status: Verified, Refused, Failed, Mismatch, DryRun);
    variants!(Action: Created, Overwritten, Appended, Edited, Moved, Deleted, Restored, Unchanged, Write);
    implement!(Status, Action, Receipt: Clone + Display + Serialize);
    signatures! {
        Receipt::status: fn(&Receipt) -> Status;
        Receipt::is_verified: fn(&Receipt) -> bool;
        Receipt::action: fn(&Receipt) -> Action;
        Receipt::path: fn(&Receipt) -> &Utf8Path;
        Receipt::moved_from: fn(&Receipt) -> Option<&Utf8Path>;
        Receipt::bytes: fn(&Receipt) -> Option<u64>;
        Receipt::sha256: fn(&Receipt) -> Option<&str>;
        Receipt::notes: fn(&Receipt) -> &[String];
        Receipt::diff: fn(&Receipt) -> Option<&str>;
        Receipt::id: fn(&Receipt) -> Option<u64>;
        Receipt::error: fn(&Receipt) -> Option<&Error>;
        Receipt::into_result: fn(Receipt) -> Result<Receipt, Error>;
        Receipt::footer: fn(&Receipt) -> String;
    }
}

#[cfg(feature = "journal")]
fn journal<P: AsRef<Path>, S: Into<String>>() {
    let _ = [Undo::Last, Undo::Id(0_u64), Undo::LastOfSession, Undo::Session];
    implement!(Undo: Copy + Eq);
    implement!(Event: Clone);
    implement!(LogFilter: Clone + Default);
    implement!(TurnReport: Clone + Default + Display + Serialize);
    implement!(Failure: From<rusqlite::Error>);
    fields!(Event { id: u64, time: SystemTime, session: Option<String>, action: String, status: String });
    fields!(Event { path: Utf8PathBuf, footer: String, undone: bool });
    fields!(TurnReport { lines: Vec<String> });
    signatures! {
        GuardBuilder::journal: fn(GuardBuilder) -> GuardBuilder;
        Guard::log: fn(&Guard, &LogFilter) -> Result<Vec<Event>, Failure>;
        Guard::undo: fn(&Guard, Undo) -> Result<Vec<Receipt>, Failure>;
        Guard::turn_report: fn(&Guard) -> Result<TurnReport, Failure>;
        Guard::end_turn: fn(&Guard) -> Result<TurnReport, Failure>;
        TurnReport::all_landed: fn(&TurnReport) -> bool;
        LogFilter::new: fn() -> LogFilter;
        LogFilter::session: fn(LogFilter, S) -> LogFilter;
        LogFilter::path: fn(LogFilter, P) -> LogFilter;
        LogFilter::status: fn(LogFilter, S) -> LogFilter;
        LogFilter::action: fn(LogFilter, S) -> LogFilter;
        LogFilter::since: fn(LogFilter, SystemTime) -> LogFilter;
        LogFilter::until: fn(LogFilter, SystemTime) -> LogFilter;
        LogFilter::limit: fn(LogFilter, u64) -> LogFilter;
    }
}

#[cfg(feature = "search")]
fn search<P: AsRef<Path>, S: Into<String>>() {
    implement!(Search, Found: Clone + Default);
    implement!(Match, Found: Clone + Serialize);
    fields!(Match { path: Utf8PathBuf, line: Option<u64>, text: Option<String> });
    fields!(Found { matches: Vec<Match>, protected: usize, next_offset: Option<usize>, problems: Vec<String> });
    signatures! {
        Guard::search: fn(&Guard, P, &Search) -> Result<Found, Error>;
        Search::regex: fn(S) -> Search;
        Search::text: fn(S) -> Search;
        Search::names: fn(S) -> Search;
        Search::glob: fn(Search, S) -> Search;
        Search::ignore_case: fn(Search, bool) -> Search;
        Search::include_ignored: fn(Search, bool) -> Search;
        Search::offset: fn(Search, usize) -> Search;
        Search::limit: fn(Search, usize) -> Search;
        Search::cancelled_by: fn(Search, std::sync::Arc<std::sync::atomic::AtomicBool>) -> Search;
    }
}

#[cfg(feature = "approvals")]
fn approvals(closure: impl Fn(&Question) -> Answer) {
    /// The trait must gain no method that lacks a default.
    struct Refuser;
    impl Prompter for Refuser {
        fn ask(&self, _: &Question) -> Answer {
            Answer::Deny
        }
    }
    let _: [&dyn Prompter; 2] = [&Refuser, &closure];

    variants!(Answer: Once, Session, Always, Deny, TimedOut);
    variants!(CommandVerdict: Allow, AskApproval, HardlineDeny, UserDeny, Protected, OutsideRoot);
    implement!(CommandVerdict: Display + Serialize);
    implement!(Judgement: Clone + Serialize);
    implement!(Question, Approval: Clone);
    implement!(Approvals: Sized);
    fields!(Question { command: String, detail: String, categories: Vec<String>, timeout: std::time::Duration });
    fields!(Approval { is_granted: bool, message: String, judgement: Judgement });
    fields!(Judgement { command: String, env_type: String, verdict: CommandVerdict, exit_code: u8 });
    fields!(Judgement { rule: Option<String>, detail: String, normalized_variants: Vec<String> });
    signatures! {
        CommandVerdict::exit_code: fn(CommandVerdict) -> u8;
        Approvals::new: fn(&Guard) -> Approvals;
        Approvals::backend: fn(Approvals, &str) -> Approvals;
        Approvals::host_mounts: fn(Approvals, bool) -> Approvals;
        Approvals::set_yolo: fn(&Approvals, bool);
        Approvals::test: fn(&Approvals, &str) -> Result<Judgement, Failure>;
        Approvals::approve: fn(&Approvals, &str, Option<&dyn Prompter>) -> Result<Approval, Failure>;
    }
}

#[cfg(feature = "cli")]
const _: fn() -> std::process::ExitCode = command_line;
