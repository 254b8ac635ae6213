//! Stands in for `recorder.rs` in a build without the `journal` feature.

use crate::change::Plan;
use crate::decision::Decision;
use crate::error::Failure;
use crate::project::Project;
use crate::receipt::Receipt;

#[derive(Debug, Clone, Default)]
pub(crate) struct Recorder {
    pub(crate) session: Option<String>,
}

/// Nothing is ever saved.
pub(crate) type Saved = Option<std::convert::Infallible>;

impl Recorder {
    pub(crate) fn new(
        _project: &std::sync::Arc<Project>,
        session: Option<String>,
        _history: super::History,
    ) -> Result<Self, Failure> {
        Ok(Self { session })
    }
    pub(crate) fn save(&self, _plan: &Plan<'_>, _call: Option<&str>) -> Result<Saved, Failure> {
        Ok(None)
    }

    pub(crate) fn close(&self) {}

    pub(crate) fn has_journal(&self) -> bool {
        false
    }

    pub(crate) fn frees_links(&self) -> bool {
        false
    }

    pub(crate) fn accepts_loss(&self, _cause: &Failure) -> bool {
        true
    }

    pub(crate) fn finish(&self, _saved: Result<Saved, Failure>, plan: Plan<'_>) -> Vec<Receipt> {
        plan.into_receipts()
    }

    pub(crate) fn attempts(&self, _receipts: &mut [Receipt]) {}

    pub(crate) fn refused_read(&self, _decision: &Decision) {}
}
