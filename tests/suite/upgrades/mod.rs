//! What earlier releases left on disk. See `tests/released`.

mod format_1;
mod format_2;
