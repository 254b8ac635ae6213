//! One call of one tool, and what every tool's arguments have in common.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::reply::Reply;
use crate::error::{Code, Error, Failure};
use crate::guard::Guard;
use crate::receipt::Receipt;

/// A tool's arguments. Their type gives the tool's schema, and their doc comment its description.
pub(super) trait Arguments: DeserializeOwned + JsonSchema {
    fn run(self, call: &Call) -> Result<Reply, Error>;
}

#[derive(Debug, Clone)]
pub(super) struct Call {
    pub(super) guard: Guard,
    pub(super) own: Arc<OwnChanges>,
    pub(super) cancel: Arc<AtomicBool>,
}

/// The journal ids of what this connection, or this set of tools, has done.
#[derive(Debug, Default)]
pub(crate) struct OwnChanges(Mutex<Vec<u64>>);

impl OwnChanges {
    pub(super) fn ids(&self) -> MutexGuard<'_, Vec<u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn bad_arguments(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::InvalidInput, format!("MCP error -32602: {cause}"))
}

impl Call {
    pub(super) fn owning(&self, receipts: Vec<Receipt>) -> Vec<Receipt> {
        let mut own = self.own.ids();
        own.extend(receipts.iter().filter_map(Receipt::id));
        own.dedup();
        receipts
    }
}
