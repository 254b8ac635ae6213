//! The tool set. `saferoot/_tools.py` gives it its types and docs.

use pyo3::prelude::*;
use serde_json::json;

use crate::calls::without_gil;
use crate::json;

#[pyclass(frozen, module = "saferoot._native")]
pub(crate) struct Tools {
    pub(crate) tools: saferoot::Tools,
    /// A fork closes the handles of a guard for as long as this lives.
    pub(crate) guard: std::sync::Arc<saferoot::Guard>,
}

#[pymethods]
impl Tools {
    fn read_only(&self) -> Self {
        Self { tools: self.tools.read_only(), guard: self.guard.clone() }
    }

    fn schemas(&self) -> String {
        json::text(self.tools.schemas())
    }

    fn openai(&self) -> String {
        json::text(self.tools.openai())
    }

    fn anthropic(&self) -> String {
        json::text(self.tools.anthropic())
    }

    /// The text goes apart from the rest, so that a large one is not escaped and parsed again.
    fn call(&self, py: Python<'_>, name: &str, arguments: &str) -> (String, String) {
        without_gil(py, || {
            let mut result = self.tools.call(name, arguments);
            (std::mem::take(&mut result.text), json!(result).to_string())
        })
    }
}
