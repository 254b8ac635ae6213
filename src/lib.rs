//! Guarded, verified file tools for AI agents.
//!
//! A [`Guard`] stands between an agent and the disk. It keeps writes inside the safe roots, refuses
//! protected places such as SSH keys and `.env`, and ends every change with a [`Receipt`] whose
//! footer says what really happened.
//!
//! ```no_run
//! let guard = saferoot::Guard::project("/srv/app")?;
//! let receipt = guard.write("notes.txt", "hello\n");
//! println!("{}", receipt.footer());
//! // [saferoot] VERIFIED created /srv/app/notes.txt (6 bytes, sha256 5891b5b522d5)
//!
//! assert!(!guard.write(".env", "KEY=1\n").is_verified());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Changes never return `Err`: a refusal or failure is a receipt too, so that it has a footer.
//! Reads return [`Error`], which keeps a refusal apart from a failure.
//!
//! # Features
//!
//! With `default-features = false` the library is synchronous, and reads, writes, edits, patches,
//! moves and deletes.
//!
//! | Feature | Adds |
//! |---|---|
//! | `journal` | History and undo, in SQLite |
//! | `search` | Search by name and content |
//! | `tools` | Those two, and `Guard::tools`: an agent's whole set of file tools, with their schemas |
//! | `approvals` | Verdicts on shell commands, and the live gate |
//! | `reviewer` | The gate's model reviewer, over HTTP |
//! | `cli` (default) | All of these, and the `saferoot` command |
//!
//! # Limits
//!
//! A guard binds only the code that calls it. It does not stop a shell or a script.

#![warn(missing_docs)]
// Rustdoc then says which feature an item needs.
#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "tests look at the disk for themselves"))]
// Features gate whole modules. What only those use is left over in a smaller build, and the full one still finds dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod agents;
#[cfg(feature = "approvals")]
mod approvals;
mod change;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod command;
mod commit;
mod decision;
mod environment;
mod error;
mod footer;
#[cfg(all(feature = "cli", any(test, fuzzing)))]
#[doc(hidden)]
pub mod fuzzing;
mod guard;
#[cfg(feature = "journal")]
mod history;
#[cfg(feature = "journal")]
mod journal;
#[cfg(feature = "cli")]
mod mcp;
mod policy;
mod progress;
mod project;
mod receipt;
mod resolve;
mod run_lock;
#[cfg(feature = "cli")]
mod sandbox;
mod secrets;
#[cfg(feature = "approvals")]
mod settings;
mod sys;
mod text;
#[cfg(feature = "tools")]
mod tools;
mod transform;

#[cfg(feature = "approvals")]
pub use approvals::{Answer, Approval, Approvals, CommandVerdict, Judgement, Prompter, Question};
/// The paths that come out of a guard are this crate's.
pub use camino;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as command_line;
pub use commit::TurnReport;
pub use decision::{Access, Decision, Verdict};
pub use environment::Environment;
pub use error::{Code, Error, Failure};
#[cfg(feature = "search")]
pub use guard::search::{Found, Match, Search};
pub use guard::{EnvKeys, FileInfo, FileKind, Guard, GuardBuilder, ListEntry, Reader, WriteOptions};
#[cfg(feature = "journal")]
pub use history::{Conflicts, Event, FileDiff, LogFilter, Turn, Undo, UndoOptions};
pub use policy::{Roots, Rule};
pub use receipt::{Action, Receipt, Status};
#[cfg(feature = "tools")]
pub use tools::{ToolResult, ToolSchema, Tools};
pub use transform::Edit;

/// Has the manual's Rust compiled.
#[cfg(all(doctest, feature = "tools"))]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/library.md"))]
struct Manual;

/// Property tests give the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
