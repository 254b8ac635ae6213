//! Walks by name, with the reference MCP server's globs: each is matched against the whole relative path.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use camino::Utf8PathBuf;
use serde::Serialize;

use crate::decision::Access;
use crate::error::{Code, Error, Failure};
use crate::guard::Guard;
use crate::guard::search::{cancelled, compile_glob};
use crate::resolve::{Entry, Visit};
use crate::sys::Kind;
use crate::text::utf8;

/// The most entries in one listing, tree or search by name.
pub(crate) const MAX_ENTRIES: usize = 20_000;

/// A folder, less what some globs exclude. Protected folders are named and not entered.
pub(crate) struct Area<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) excluded: Vec<String>,
    pub(crate) cancel: &'a AtomicBool,
}

impl Area<'_> {
    /// Hands over each entry with its relative path.
    fn walk(&self, guard: &Guard, mut visit: impl FnMut(&Entry, &Path) -> Visit) -> Result<(), Error> {
        let excluded = self.excluded.iter().map(|glob| compile_glob(glob)).collect::<Result<Vec<_>, _>>()?;
        let top = guard.judge_folder(self.folder)?;
        guard.resolver.walk(&top, Access::Read, |entry, _| {
            if self.cancel.load(Ordering::Relaxed) {
                return Err(cancelled().into());
            }
            let relative = entry.path.strip_prefix(top.path()).unwrap_or(&entry.path);
            if excluded.iter().any(|glob| glob.is_match(relative)) {
                return Ok(Visit::Skip);
            }
            Ok(match visit(entry, relative) {
                Visit::Enter if entry.is_protected() => Visit::Skip,
                next => next,
            })
        })?;
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Names {
    /// One more than [`MAX_ENTRIES`] if there are more.
    pub(crate) paths: Vec<Utf8PathBuf>,
    pub(crate) protected: usize,
}

/// The files and folders that a glob matches.
pub(crate) fn find(guard: &Guard, area: &Area<'_>, glob: &str) -> Result<Names, Error> {
    let glob = compile_glob(glob)?;
    let mut names = Names::default();
    area.walk(guard, |entry, relative| {
        if glob.is_match(relative) {
            if entry.is_protected() {
                names.protected += 1;
            } else {
                names.paths.push(utf8(&entry.path));
            }
        }
        if names.paths.len() > MAX_ENTRIES { Visit::Stop } else { Visit::Enter }
    })?;
    Ok(names)
}

#[derive(Serialize)]
pub(crate) struct Node {
    name: Utf8PathBuf,
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    children: Option<Vec<Node>>,
}

pub(crate) fn tree(guard: &Guard, area: &Area<'_>) -> Result<Vec<Node>, Error> {
    let mut top = Vec::new();
    let mut count = 0;
    area.walk(guard, |entry, _| {
        let is_folder = entry.kind == Kind::Folder;
        let name = utf8(entry.path.file_name().unwrap_or_default().as_ref());
        let node =
            Node { name, r#type: if is_folder { "directory" } else { "file" }, children: is_folder.then(Vec::new) };
        insert(&mut top, entry.depth, node);
        count += 1;
        if count > MAX_ENTRIES { Visit::Stop } else { Visit::Enter }
    })?;
    if count > MAX_ENTRIES {
        let message =
            format!("the tree has more than {MAX_ENTRIES} entries; name a subdirectory, or use excludePatterns");
        return Err(Failure::new(Code::TooLarge, message).into());
    }
    Ok(top)
}

/// A folder comes just before its content, so a node belongs under the last folder of each level.
fn insert(level: &mut Vec<Node>, depth: usize, node: Node) {
    match level.last_mut().and_then(|last| last.children.as_mut()) {
        Some(children) if depth > 1 => insert(children, depth - 1, node),
        _ => level.push(node),
    }
}
