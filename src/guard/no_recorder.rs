//! Stands in for `recorder.rs` in a build without the `journal` feature.

use crate::change::Plan;
use crate::decision::Decision;
use crate::error::Failure;
use crate::receipt::Receipt;

#[derive(Debug, Clone, Default)]
pub(super) struct Recorder {
    pub(super) session: Option<String>,
}

/// Nothing is ever saved.
pub(super) type Saved = Option<std::convert::Infallible>;

impl Recorder {
    pub(super) fn save(&self, _plan: &Plan<'_>, _call: Option<&str>) -> Result<Saved, Failure> {
        Ok(None)
    }

    pub(super) fn frees_links(&self) -> bool {
        false
    }

    pub(super) fn accepts_loss(&self, _cause: &Failure) -> bool {
        true
    }

    pub(super) fn finish(&self, _saved: Result<Saved, Failure>, plan: Plan<'_>) -> Vec<Receipt> {
        plan.into_receipts()
    }

    pub(super) fn attempts(&self, _receipts: &mut [Receipt]) {}

    pub(super) fn refused_read(&self, _decision: &Decision) {}
}
