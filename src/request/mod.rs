//! What the front ends ask for, in one vocabulary.
//!
//! The command line, the MCP server and the hooks turn their own arguments into these requests, and
//! print what comes back. So each attempt ends in a receipt and a row in the journal, one with unusable
//! arguments included, and no front end ever holds an open file: content comes by [`content`], by a search
//! or on a receipt, and has passed the guard's one exit, which masks it.

pub(crate) mod browse;
mod change;
pub(crate) mod command;
pub(crate) mod content;
pub(crate) mod foreign;
pub(crate) mod history;

pub(crate) use self::change::{Change, Source, perform, reject, reject_unguarded, touched_by};
