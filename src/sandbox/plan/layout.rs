//! What to make writable, hide and pin. Nothing here calls the system.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::covers::{Cover, Covers};
use super::facts::Facts;
use super::stand_in::StandIn;
use crate::project::outermost;
use crate::project::survey::MOST_ENTRIES;
use crate::sandbox::invocation::Level;
use crate::text::{one_line, utf8};

#[derive(Debug, Clone)]
pub(crate) struct Layout {
    pub(in crate::sandbox) level: Level,
    /// `None` if everything is writable.
    pub(in crate::sandbox) writable: Option<Vec<PathBuf>>,
    pub(in crate::sandbox) sockets: Vec<PathBuf>,
    /// At level `writes` nothing can stand in for `/tmp`, so the real one is writable.
    pub(in crate::sandbox) shares_tmp: bool,
    pub(in crate::sandbox) hidden: Vec<(PathBuf, StandIn)>,
    /// At level `writes`, what Landlock keeps from being read. It cannot do that beneath a writable folder.
    pub(in crate::sandbox) unreadable: Vec<PathBuf>,
    pub(in crate::sandbox) read_only: Vec<PathBuf>,
    /// Files of git's that the command sees in another form.
    pub(in crate::sandbox) replaced: BTreeMap<PathBuf, StandIn>,
    /// Folders and links that cannot be renamed or removed, since that would free a protected name.
    pub(in crate::sandbox) pinned: Vec<PathBuf>,
    /// The entries of `/tmp` that stay visible. `None` if `/tmp` is not replaced.
    pub(in crate::sandbox) kept_in_tmp: Option<Vec<PathBuf>>,
    pub(in crate::sandbox) cut_at_depth: Option<usize>,
}

impl Layout {
    pub(in crate::sandbox) fn new(level: Level, facts: &Facts, covers: &Covers) -> Self {
        let limited = facts
            .roots
            .as_ref()
            .filter(|roots| level != Level::None && !roots.iter().any(|root| root.parent().is_none()));
        let writable = limited.map(|roots| outermost(roots.iter().chain(&facts.also_writable).cloned()));
        let sockets = facts.granted_sockets.clone();
        let mut layout = Self {
            level,
            shares_tmp: level == Level::Writes && writable.is_some() && facts.is_tmp_free,
            writable,
            replaced: BTreeMap::new(),
            sockets,
            hidden: Vec::new(),
            unreadable: Vec::new(),
            read_only: Vec::new(),
            pinned: Vec::new(),
            kept_in_tmp: None,
            cut_at_depth: None,
        };
        if level == Level::Full {
            layout.cover(facts, covers);
            let copy = |text: &String| StandIn::Text { content: text.clone().into_bytes(), mode: 0o644 };
            let copies = facts.ssh_settings.iter().filter(|(path, _)| !layout.covers(path) && !layout.may_write(path));
            layout.replaced = copies.map(|(path, text)| (path.clone(), copy(text))).collect();
        } else {
            let is_out_of_reach = |path: &&PathBuf| !layout.may_write(path) && !path.starts_with("/dev");
            layout.unreadable = outermost(covers.paths.keys().filter(is_out_of_reach).cloned());
        }
        layout
    }

    pub(in crate::sandbox) fn may_write(&self, path: &Path) -> bool {
        self.writable.as_ref().is_none_or(|folders| folders.iter().any(|folder| path.starts_with(folder)))
            || (self.shares_tmp && path.starts_with("/tmp"))
    }

    /// Where the command finds its temp folder.
    pub(in crate::sandbox) fn temp_inside<'a>(&self, temp: &'a Path) -> &'a Path {
        if self.kept_in_tmp.is_some() { Path::new("/tmp") } else { temp }
    }

    pub(in crate::sandbox) fn covered(&self) -> impl Iterator<Item = &PathBuf> {
        self.hidden.iter().map(|(hidden, _)| hidden).chain(&self.read_only)
    }

    /// Whether a path is hidden or read-only.
    pub(in crate::sandbox) fn covers(&self, path: &Path) -> bool {
        self.covered().any(|above| path.starts_with(above))
    }

    fn cover(&mut self, facts: &Facts, covers: &Covers) {
        let holds_writable = |path: &Path| self.writable.iter().flatten().any(|folder| folder.starts_with(path));
        let mut hidden: Vec<(PathBuf, StandIn)> = Vec::new();
        let mut read_only = Vec::new();
        // In order of path, so a folder comes just before what is in it.
        for (path, cover) in &covers.paths {
            if path.starts_with("/dev") || hidden.last().is_some_and(|(above, _)| path.starts_with(above)) {
                continue;
            }
            match cover {
                Cover::Hidden(stand_in) => hidden.push((path.clone(), stand_in.clone())),
                Cover::ReadOnly if self.may_write(path) || holds_writable(path) => read_only.push(path.clone()),
                Cover::ReadOnly => {}
            }
        }
        let covered = |path: &Path| hidden.iter().any(|(above, _)| path.starts_with(above));
        let sockets: Vec<_> = facts
            .powerful_sockets
            .iter()
            .filter(|socket| !facts.granted_sockets.contains(socket) && !covered(socket))
            .cloned()
            .collect();
        hidden.extend(sockets.into_iter().map(|socket| (socket, StandIn::Closed)));
        self.hidden = hidden;
        self.read_only = outermost(read_only);

        let links = facts.protected.links.iter().flat_map(|link| link.ancestors());
        let above_covered = self.covered().flat_map(|path| path.ancestors().skip(1));
        let movable =
            links.chain(above_covered).filter(|path| path.parent().is_some_and(|parent| self.may_write(parent)));
        self.pinned = movable.map(Path::to_path_buf).collect::<BTreeSet<_>>().into_iter().collect();

        // A whole entry stays, so that a write beside a root fails and does not vanish into the stand-in.
        let tmp = Path::new("/tmp");
        let visible = self.writable.iter().flatten().chain(&facts.needed).chain(&facts.granted_sockets);
        let entries = visible.filter_map(|path| Some(tmp.join(path.strip_prefix(tmp).ok()?.components().next()?)));
        self.kept_in_tmp = (!self.may_write(tmp)).then(|| outermost(entries));
        self.cut_at_depth = facts.protected.cut_at_depth;
    }

    pub(in crate::sandbox) fn scan_warning(&self) -> Option<String> {
        let depth = self.cut_at_depth?;
        Some(format!(
            "the scan for protected names hit its bound of {MOST_ENTRIES} entries; \
             those more than {depth} folders deep may not be hidden"
        ))
    }

    fn sections(&self) -> [(&'static str, Vec<String>); 5] {
        let shown =
            |paths: &mut dyn Iterator<Item = &PathBuf>| paths.map(|path| utf8(path).into_string()).collect::<Vec<_>>();
        [
            (
                "writable",
                self.writable.as_ref().map_or_else(|| vec!["/".to_owned()], |folders| shown(&mut folders.iter())),
            ),
            ("hidden", shown(&mut self.hidden.iter().map(|(path, _)| path).chain(&self.unreadable))),
            ("read-only", shown(&mut self.read_only.iter())),
            ("pinned", shown(&mut self.pinned.iter())),
            ("sockets", shown(&mut self.sockets.iter())),
        ]
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut object =
            json!({"level": self.level, "private_tmp": self.kept_in_tmp.is_some(), "warning": self.scan_warning()});
        for (name, paths) in self.sections() {
            object[name.replace('-', "_")] = json!(paths);
        }
        object
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "level: {}", self.level)?;
        if self.level != Level::None {
            write!(
                f,
                "\ntemp: a private folder, as TMPDIR{}",
                match self.kept_in_tmp {
                    Some(_) => " and in place of /tmp",
                    None if self.shares_tmp => ", and the real /tmp",
                    None => "",
                }
            )?;
        }
        for (name, paths) in self.sections().iter().filter(|(_, paths)| !paths.is_empty()) {
            write!(f, "\n{name}:")?;
            for path in paths {
                write!(f, "\n  {}", one_line(path))?;
            }
        }
        if let Some(warning) = self.scan_warning() {
            write!(f, "\nwarning: {warning}")?;
        }
        Ok(())
    }
}
