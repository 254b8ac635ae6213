//! What a simple command would do: its dangers, the files that it uses, and the policy's word on those.

pub(super) mod dangers;
pub(super) mod operands;
pub(super) mod paths;
#[cfg(feature = "journal")]
pub(super) mod undo;
pub(super) mod writes;

use regex_lite::Regex;

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("every pattern is a literal that the tests compile")
}
