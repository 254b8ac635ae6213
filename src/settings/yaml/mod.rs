//! YAML as Hermes reads it, and edits that keep its comments.

mod edit;
mod read;

pub(crate) use self::edit::edited;
pub(crate) use self::read::{lookup, parse};
