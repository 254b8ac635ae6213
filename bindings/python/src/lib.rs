//! The native part of the Python package, over saferoot's public API alone.
//!
//! Results cross as JSON, and `saferoot/_records.py` gives them their classes. File content crosses as bytes.

mod calls;
mod guard;
mod json;
mod options;
mod streams;
mod tools;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::calls::{after_fork_in_child, after_fork_in_parent, before_fork};
    #[pymodule_export]
    use super::guard::Guard;
    #[pymodule_export]
    use super::streams::Reader;
    #[pymodule_export]
    use super::tools::Tools;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
