//! The verbs. `saferoot/_guard.py` gives them their defaults, types and docs.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use saferoot::{Answer, Approvals, Edit, Error, Prompter, Question};
use serde::Serialize;
use serde_json::json;

use crate::calls::{call_back, register, without_gil};
use crate::json;
use crate::options::{self, Logging, Searching, Settings, Writing};
use crate::streams::{Reader, Source};
use crate::tools::Tools;

#[pyclass(frozen, module = "saferoot._native")]
pub(crate) struct Guard {
    guard: Arc<saferoot::Guard>,
    approvals: Approvals,
}

type Words = Vec<OsString>;
type Variables = Vec<(OsString, OsString)>;

impl Guard {
    fn around(guard: saferoot::Guard) -> Self {
        Self { approvals: Approvals::new(&guard), guard: register(guard) }
    }

    fn call<T: Serialize>(&self, py: Python<'_>, verb: impl FnOnce(&saferoot::Guard) -> T + Send) -> String {
        without_gil(py, || json::text(verb(&self.guard)))
    }

    fn attempt<T: Send, E: Into<Error> + Send>(
        &self,
        py: Python<'_>,
        verb: impl FnOnce(&saferoot::Guard) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        without_gil(py, || verb(&self.guard)).map_err(|error| json::raise(py, error))
    }
}

#[pymethods]
impl Guard {
    #[new]
    fn new(py: Python<'_>, settings: Settings) -> PyResult<Self> {
        without_gil(py, || settings.build().map(Self::around)).map_err(|failure| json::raise(py, failure))
    }

    fn dry_run(&self, py: Python<'_>) -> Self {
        without_gil(py, || Self::around(self.guard.dry_run()))
    }

    fn careful(&self, py: Python<'_>) -> Self {
        without_gil(py, || Self::around(self.guard.careful()))
    }

    fn masking(&self, py: Python<'_>) -> Self {
        without_gil(py, || Self::around(self.guard.masking()))
    }

    fn without_masking(&self, py: Python<'_>) -> Self {
        without_gil(py, || Self::around(self.guard.without_masking()))
    }

    fn forced(&self, py: Python<'_>) -> Self {
        without_gil(py, || Self::around(self.guard.forced()))
    }

    fn tools(&self) -> Tools {
        Tools { tools: self.guard.tools(), guard: Arc::clone(&self.guard) }
    }

    fn close(&self, py: Python<'_>) {
        without_gil(py, || self.guard.close_handles());
    }

    fn reject(&self, py: Python<'_>, path: PathBuf, reason: &str) -> String {
        self.call(py, |guard| guard.reject(path, reason))
    }

    fn why(&self, py: Python<'_>, path: Option<PathBuf>) -> PyResult<String> {
        Ok(json::text(self.attempt(py, |guard| guard.why(path.as_deref()))?.as_ref().map(json::event)))
    }

    fn read_text_with_hash(&self, py: Python<'_>, path: PathBuf) -> PyResult<(String, String)> {
        self.attempt(py, |guard| guard.read_text_with_hash(path))
    }

    fn without_undo(&self, py: Python<'_>) -> Self {
        without_gil(py, || Self::around(self.guard.without_undo()))
    }

    fn with_session(&self, py: Python<'_>, session: String) -> Self {
        without_gil(py, || Self::around(self.guard.with_session(session)))
    }

    fn session(&self) -> Option<&str> {
        self.guard.session()
    }

    fn rules(&self) -> String {
        json::text(self.guard.rules())
    }

    fn roots(&self) -> String {
        json::text(self.guard.roots())
    }

    fn check(&self, py: Python<'_>, path: PathBuf, access: &str, folder: bool) -> PyResult<String> {
        let access = json::parse(&json::text(access))?;
        Ok(self.call(py, |guard| if folder { guard.check_folder(path, access) } else { guard.check(path, access) }))
    }

    fn check_remove(&self, py: Python<'_>, path: PathBuf) -> String {
        self.call(py, |guard| guard.check_remove(path))
    }

    fn check_move(&self, py: Python<'_>, from: PathBuf, to: PathBuf) -> String {
        self.call(py, |guard| guard.check_rename(from, to))
    }

    fn read_bytes(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<u8>> {
        self.attempt(py, |guard| guard.read(path))
    }

    fn read_text(&self, py: Python<'_>, path: PathBuf) -> PyResult<String> {
        self.attempt(py, |guard| guard.read_text(path))
    }

    fn open(&self, py: Python<'_>, path: PathBuf, from_line: u64, lines: Option<u64>) -> PyResult<Reader> {
        let reader = self.attempt(py, |guard| guard.open(path))?.from_line(from_line);
        Ok(Reader(lines.into_iter().fold(reader, saferoot::Reader::at_most_lines).into()))
    }

    fn list(&self, py: Python<'_>, path: PathBuf) -> PyResult<String> {
        self.attempt(py, |guard| guard.list(path).map(json::text))
    }

    fn info(&self, py: Python<'_>, path: PathBuf) -> PyResult<String> {
        self.attempt(py, |guard| guard.info(path).map(|info| json::info(&info).to_string()))
    }

    fn search(&self, py: Python<'_>, path: PathBuf, searching: Searching) -> PyResult<String> {
        self.attempt(py, |guard| guard.search(path, &searching.search()).map(json::text))
    }

    fn mask(&self, py: Python<'_>, text: &str) -> String {
        without_gil(py, || self.guard.mask(text))
    }

    fn write(&self, py: Python<'_>, path: PathBuf, content: PyBackedBytes, writing: Writing) -> String {
        self.call(py, |guard| guard.write_with(path, &content[..], &writing.options()))
    }

    fn write_stream(&self, py: Python<'_>, path: PathBuf, file: Py<PyAny>, writing: Writing) -> PyResult<String> {
        let mut source = Source { file, raised: None };
        let receipt = self.call(py, |guard| guard.write_with(path, &mut source, &writing.options()));
        source.raised.map_or(Ok(receipt), Err)
    }

    fn edit(&self, py: Python<'_>, path: PathBuf, pairs: Vec<(Vec<u8>, Vec<u8>)>, all: bool) -> String {
        let edits = pairs.into_iter().map(|(old, new)| Edit::new(old, new));
        let edits: Vec<_> = edits.map(|edit| if all { edit.all() } else { edit }).collect();
        self.call(py, |guard| guard.edit(path, &edits))
    }

    fn patch(&self, py: Python<'_>, patch: PyBackedBytes) -> String {
        self.call(py, |guard| guard.patch(&patch[..]))
    }

    fn rename(&self, py: Python<'_>, from: PathBuf, to: PathBuf, replace: bool) -> String {
        self.call(py, |guard| if replace { guard.rename_over(from, to) } else { guard.rename(from, to) })
    }

    fn copy(&self, py: Python<'_>, from: PathBuf, to: PathBuf, replace: bool) -> String {
        self.call(py, |guard| if replace { guard.copy_over(from, to) } else { guard.copy(from, to) })
    }

    fn remove(&self, py: Python<'_>, path: PathBuf, recursive: bool) -> String {
        self.call(py, |guard| if recursive { guard.remove_all(path) } else { guard.remove(path) })
    }

    fn mkdir(&self, py: Python<'_>, path: PathBuf) -> String {
        self.call(py, |guard| guard.create_dir(path))
    }

    fn env_keys(&self, py: Python<'_>, file: PathBuf) -> PyResult<String> {
        self.attempt(py, |guard| guard.env_keys(file).map(json::text))
    }

    fn set_env(&self, py: Python<'_>, file: PathBuf, key: &str, value: &str) -> String {
        self.call(py, |guard| guard.set_env(file, key, value))
    }

    fn generate_env(&self, py: Python<'_>, file: PathBuf, key: &str, bytes: usize) -> String {
        self.call(py, |guard| guard.generate_env(file, key, bytes))
    }

    fn unset_env(&self, py: Python<'_>, file: PathBuf, key: &str) -> String {
        self.call(py, |guard| guard.unset_env(file, key))
    }

    fn undo(
        &self,
        py: Python<'_>,
        which: (String, u64),
        path: Option<PathBuf>,
        conflicts: &str,
        also: (bool, bool),
    ) -> PyResult<String> {
        let (which, options) = (options::changes(&which.0, which.1)?, options::undo(path, conflicts, also)?);
        self.attempt(py, |guard| guard.undo_with(which, &options).map(json::text))
    }

    fn diff(&self, py: Python<'_>, which: (String, u64)) -> PyResult<String> {
        let which = options::changes(&which.0, which.1)?;
        let diffs = self.attempt(py, |guard| guard.diff(which))?;
        Ok(json::text(diffs.iter().map(json::diff).collect::<Vec<_>>()))
    }

    fn log(&self, py: Python<'_>, logging: Logging) -> PyResult<String> {
        let events = self.attempt(py, |guard| guard.log(&logging.filter()))?;
        Ok(json::text(events.iter().map(json::event).collect::<Vec<_>>()))
    }

    fn status(&self, py: Python<'_>, turns: usize) -> PyResult<String> {
        let turns = self.attempt(py, |guard| guard.status(turns))?;
        Ok(json::text(turns.iter().map(json::turn).collect::<Vec<_>>()))
    }

    fn footer(&self, py: Python<'_>, end_turn: bool) -> PyResult<String> {
        Ok(self.attempt(py, |guard| if end_turn { guard.end_turn() } else { guard.turn_report() })?.to_string())
    }

    fn check_command(&self, py: Python<'_>, command: &str) -> PyResult<String> {
        self.attempt(py, |_| self.approvals.test(command).map(json::text))
    }

    /// `ask` takes a question and returns an answer, both as JSON. If it raises, the command is denied.
    fn approve(&self, py: Python<'_>, command: &str, ask: Option<Py<PyAny>>) -> PyResult<String> {
        let (approval, raised) = without_gil(py, || {
            let raised = RefCell::new(None);
            let prompter = ask.as_ref().map(|ask| {
                |question: &Question| {
                    put_to(ask, question).unwrap_or_else(|error| {
                        raised.replace(Some(error));
                        Answer::Deny
                    })
                }
            });
            let approval = self.approvals.approve(command, prompter.as_ref().map(|ask| ask as &dyn Prompter));
            (approval, raised.take())
        });
        let approval = approval.map_err(|failure| json::raise(py, failure))?;
        raised.map_or(Ok(json::approval(&approval).to_string()), Err)
    }

    /// The words and variables that start the native command as this guard is set up.
    fn command(&self, py: Python<'_>) -> PyResult<(Words, Variables)> {
        let command = self.attempt(py, saferoot::Guard::command)?;
        let words = [command.get_program()].into_iter().chain(command.get_args()).map(OsString::from);
        let variables = command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into())));
        Ok((words.collect(), variables.collect()))
    }
}

fn put_to(ask: &Py<PyAny>, question: &Question) -> PyResult<Answer> {
    json::parse(&call_back(|py| ask.call1(py, (json!(question).to_string(),))?.extract::<String>(py))?)
}
