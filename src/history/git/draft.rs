//! A git folder of saferoot's own, in which git edits refs and the index for an undo.
//!
//! In the repository itself, git would start the hooks and filters that its settings name, and would write through a
//! link that a command left there. A draft has neither.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::path::Path;

use cap_std::fs::Dir;
use tempfile::TempDir;

use super::Revision;
use super::contents::Contents;
use super::meaning::{Meaning, Reader, STASH, SYMBOLIC, checkouts};
use super::names::{Class, class_of, is_same, ref_title, split_checkout};
use crate::error::{Code, Failure};
use crate::journal::{GitFile, GitFiles};
use crate::project::{Git, Project};
use crate::sys::{self, Kind, path_bytes, path_from_bytes};

const REASON: &str = "saferoot: undo";

pub(super) struct Draft<'a> {
    git: &'a Git,
    pub(super) dir: Dir,
    /// After `dir`, since Windows cannot remove a folder that is open.
    place: TempDir,
}

fn holds_refs(name: &[u8]) -> bool {
    matches!(class_of(name), Class::Ref | Class::Reflog)
}

impl<'a> Draft<'a> {
    /// It has no refs yet, and borrows the objects of the repository in `folder`.
    pub(super) fn new(project: &Project, git: &'a Git, folder: &Path, model: &Revision) -> Result<Self, Failure> {
        let place = tempfile::tempdir_in(crate::run_lock::runs_folder(project.environment())?)?;
        let dir = sys::open_root(place.path())?;
        let mut config = "[core]\nrepositoryformatversion = 1\nlogAllRefUpdates = true\nfsync = none\n\
                          [user]\nname = saferoot\nemail = saferoot\n[extensions]\n"
            .to_owned();
        if model.has_reftable() {
            config += "refStorage = reftable\n";
            dir.create_dir("reftable")?;
        }
        if model.id_len() == Some(64) {
            config += "objectFormat = sha256\n";
        }
        dir.create_dir("refs")?;
        dir.create_dir_all("objects/info")?;
        dir.write("objects/info/alternates", [path_bytes(&folder.join("objects")), b"\n".into()].concat())?;
        dir.write("HEAD", "ref: refs/heads/main\n")?;
        dir.write("config", config)?;
        Ok(Self { git, dir, place })
    }

    pub(super) fn reader<'r>(&'r self, checkout: &'r str) -> Reader<'r> {
        Reader { git: self.git, folder: self.place.path(), checkout }
    }

    pub(super) fn put(&self, name: &[u8], file: &GitFile, contents: &Contents<'_>) -> Result<(), Failure> {
        let path = path_from_bytes(name);
        self.dir.create_dir_all(path.parent().filter(|it| *it != Path::new("")).unwrap_or(".".as_ref()))?;
        contents.copy(file, &mut self.dir.create(path)?)
    }

    /// Copies in the refs, and the objects that the repository is yet to get back.
    pub(super) fn fill(&self, now: &Revision, wanted: &Revision, contents: &Contents<'_>) -> Result<(), Failure> {
        for (name, file) in &wanted.files {
            let is_returning =
                name.starts_with(b"objects/") && class_of(name) == Class::Object && !now.files.contains_key(name);
            match file.kind {
                Kind::File if holds_refs(name) || is_returning || name == b"shallow" => {
                    self.put(name, file, contents)?
                }
                Kind::Folder if holds_refs(name) => self.dir.create_dir_all(path_from_bytes(name))?,
                _ => {}
            }
        }
        for checkout in checkouts(&wanted.files).into_iter().filter(|checkout| !checkout.is_empty()) {
            self.dir.write(format!("{checkout}commondir"), "../..\n")?;
        }
        // The change may have taken away the repository's own list.
        let borrowed = contents.text(wanted.files.get(&b"objects/info/alternates"[..]))?;
        let own = self.dir.read_to_string("objects/info/alternates")?;
        let lines = borrowed.lines().map(|line| format!("{}\n", Path::new(own.trim_end()).join(line).display()));
        Ok(self.dir.write("objects/info/alternates", own.clone() + &String::from_iter(lines))?)
    }

    /// Fails unless each ref that comes back has all of its commits.
    pub(super) fn require_history(&self, now: &Meaning, wanted: &Revision) -> Result<(), Failure> {
        let (present, needed) = (now.tips(), wanted.meaning.tips());
        let mut tips = String::from_iter(needed.difference(&present).map(|id| format!("{id}\n")));
        tips.extend(present.iter().map(|id| format!("^{id}\n")));
        let is_partial = wanted.files.keys().any(|name| name.ends_with(b".promisor"));
        let depth = if is_partial { "--no-object-names" } else { "--objects" };
        let answer = self.reader("").text(&["rev-list", "--quiet", depth, "--stdin"], &tips);
        answer
            .map(drop)
            .ok_or_else(|| Failure::new(Code::NotFound, "some of its old commits are gone, and were too large to keep"))
    }

    pub(super) fn move_refs(&self, from: &Meaning, to: &Meaning) -> Result<(), Failure> {
        let names: BTreeSet<&String> = from.refs.keys().chain(to.refs.keys()).collect();
        let (mut deletions, mut updates, mut singles) = (String::new(), String::new(), Vec::new());
        for name in names.into_iter().filter(|name| from.refs.get(*name) != to.refs.get(*name)) {
            let _ = match to.refs.get(name) {
                None if name.starts_with("refs/") => writeln!(deletions, "delete {name}"),
                Some(id) if name.starts_with("refs/") && !id.starts_with(SYMBOLIC) => {
                    writeln!(updates, "update {name} {id}")
                }
                value => {
                    singles.push((name, value));
                    Ok(())
                }
            };
        }
        if from.stash != to.stash && !from.stash.is_empty() {
            deletions += &format!("delete {STASH}\n");
        }
        let failed = |what: &str| Failure::new(Code::Conflict, format!("git cannot put back {what}"));
        // One transaction cannot both delete `a` and make `a/b`.
        for lines in [deletions, updates].iter().filter(|lines| !lines.is_empty()) {
            let done = self.reader("").text(&["update-ref", "-m", REASON, "--no-deref", "--stdin"], lines);
            done.ok_or_else(|| failed("its refs: a later one is in the way, or an object is missing"))?;
        }
        for (name, value) in singles {
            let (checkout, own) = split_checkout(name);
            let words = match value.map(|value| (value, value.strip_prefix(SYMBOLIC))) {
                None => vec!["update-ref", "--no-deref", "-d", own],
                Some((_, Some(branch))) => vec!["symbolic-ref", "-m", REASON, own, branch],
                Some((id, None)) => vec!["update-ref", "-m", REASON, "--no-deref", own, id],
            };
            self.reader(checkout).text(&words, "").ok_or_else(|| failed(&ref_title(name)))?;
        }
        for (id, message) in to.stash.iter().filter(|_| from.stash != to.stash) {
            // With no message it had no entry in the log either.
            let logged = if message.is_empty() { &[][..] } else { &["--create-reflog", "-m", message][..] };
            let words = [&["update-ref"], logged, &[STASH, id]].concat();
            self.reader("").text(&words, "").ok_or_else(|| failed("the stash"))?;
        }
        Ok(())
    }

    /// Gives `wanted` the files of refs and their logs, as git has left them here.
    pub(super) fn read_refs(&self, wanted: &mut Revision, contents: &mut Contents<'_>) -> Result<(), Failure> {
        let old: GitFiles = wanted.files.extract_if(.., |name, _| holds_refs(name)).collect();
        let model = |name: &[u8], kind: Kind| {
            let usual = if kind == Kind::File { &b"HEAD"[..] } else { b"refs" };
            let found = old.get(name).filter(|old| old.kind == kind).or(old.get(usual));
            GitFile { name: name.to_vec(), ..found.cloned().unwrap_or_else(|| GitFile::named(Vec::new(), kind)) }
        };
        let mut folders = vec![String::new().into_bytes()];
        while let Some(folder) = folders.pop() {
            for entry in self.dir.read_dir(Path::new(".").join(path_from_bytes(&folder)))? {
                let entry = entry?;
                let name = [&folder[..], entry.file_name().as_encoded_bytes()].concat();
                let is_folder = entry.file_type()?.is_dir();
                if is_folder && name != b"objects" {
                    folders.push([&name[..], b"/"].concat());
                }
                if holds_refs(&name) && is_folder {
                    wanted.files.insert(name.clone(), model(&name, Kind::Folder));
                } else if holds_refs(&name) {
                    let new = contents.draft(&model(&name, Kind::File), self.dir.read(path_from_bytes(&name))?);
                    let same = old.get(&name).filter(|old| is_same(Some(old), Some(&new)));
                    wanted.files.insert(name, same.cloned().unwrap_or(new));
                }
            }
        }
        Ok(())
    }
}
