//! Results and errors on their way to Python.

use std::time::{SystemTime, UNIX_EPOCH};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use saferoot::{Approval, Error, Event, FileDiff, FileInfo, Turn};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) fn text(value: impl Serialize) -> String {
    json!(value).to_string()
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The exception that `saferoot/_errors.py` chooses.
pub(crate) fn raise(py: Python<'_>, error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let chosen = py.import("saferoot._errors").and_then(|errors| errors.call_method1("from_json", (text(&error),)));
    chosen.map_or_else(|failed| failed, PyErr::from_value)
}

fn seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).map_or_else(|before| -before.duration().as_secs_f64(), |after| after.as_secs_f64())
}

pub(crate) fn info(info: &FileInfo) -> Value {
    json!({
        "path": info.path, "kind": info.kind, "bytes": info.bytes, "mode": info.mode,
        "modified": info.modified.map(seconds),
    })
}

pub(crate) fn event(event: &Event) -> Value {
    json!({
        "id": event.id, "time": seconds(event.time), "session": event.session, "action": event.action,
        "status": event.status, "path": event.path, "footer": event.footer, "undone": event.undone,
        "reverts": event.reverts, "no_undo": event.no_undo, "detail": event.detail,
    })
}

pub(crate) fn turn(turn: &Turn) -> Value {
    json!({
        "number": turn.number, "agent": turn.agent, "prompt": turn.prompt,
        "session": turn.session, "has_ended": turn.has_ended, "time": seconds(turn.time), "files": turn.files,
        "events": turn.events.iter().map(event).collect::<Vec<_>>(),
    })
}

pub(crate) fn diff(diff: &FileDiff) -> Value {
    json!({
        "path": diff.path, "action": diff.action, "patch": String::from_utf8_lossy(&diff.patch),
        "added": diff.added, "removed": diff.removed, "note": diff.note,
    })
}

pub(crate) fn approval(approval: &Approval) -> Value {
    json!({"is_granted": approval.is_granted, "message": approval.message, "judgement": approval.judgement})
}
