//! Streams in both directions.

use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::calls::{call_back, without_gil};

#[pyclass(frozen, module = "saferoot._native")]
pub(crate) struct Reader(pub(crate) Mutex<saferoot::Reader>);

#[pymethods]
impl Reader {
    fn read(&self, py: Python<'_>, size: usize) -> io::Result<Vec<u8>> {
        without_gil(py, || {
            let mut bytes = vec![0; size];
            let filled = self.0.lock().unwrap_or_else(PoisonError::into_inner).read(&mut bytes)?;
            bytes.truncate(filled);
            Ok(bytes)
        })
    }
}

/// A binary file object of Python's.
pub(crate) struct Source {
    pub(crate) file: Py<PyAny>,
    /// What its `read` raised, for the caller to raise again.
    pub(crate) raised: Option<PyErr>,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len();
        let read = call_back(|py| -> PyResult<usize> {
            let bytes: PyBackedBytes = self.file.bind(py).call_method1("read", (size,))?.extract()?;
            let room = buffer.get_mut(..bytes.len()).ok_or_else(|| io::Error::other("read() returned too much"))?;
            room.copy_from_slice(&bytes);
            Ok(bytes.len())
        });
        read.map_err(|error| {
            self.raised = Some(error);
            io::Error::other("the source could not be read")
        })
    }
}
