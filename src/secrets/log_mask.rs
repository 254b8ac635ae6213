//! Masks the lines of the log.
//!
//! A line may be logged while a project's locks are held, so the log never asks a project for its masker.
//! Each project hands over its maskers as it makes them.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{Known, Masker};

/// Unset while there is no log.
static MASKERS: OnceLock<Mutex<Vec<Arc<Masker>>>> = OnceLock::new();

/// Until a project is known, only the well-known shapes are masked.
pub(crate) fn turn_on() {
    MASKERS.get_or_init(|| Mutex::new(vec![Arc::new(Masker::new(&Known::default()))]));
}

pub(crate) fn is_on() -> bool {
    MASKERS.get().is_some()
}

pub(crate) fn add(masker: &Arc<Masker>) {
    let Some(maskers) = MASKERS.get() else { return };
    let mut maskers = maskers.lock().unwrap_or_else(PoisonError::into_inner);
    if !maskers.iter().any(|known| Arc::ptr_eq(known, masker)) {
        maskers.push(Arc::clone(masker));
    }
}

pub(crate) fn mask(line: &str) -> String {
    let mut line = line.to_owned();
    if let Some(maskers) = MASKERS.get() {
        // The newest knows most, and an older one could mask just a part of one of its values.
        for masker in maskers.lock().unwrap_or_else(PoisonError::into_inner).iter().rev() {
            line = masker.mask_text(&line);
        }
    }
    line
}
