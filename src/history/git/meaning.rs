//! What a git folder's files mean, as git itself reads them. The names of the fields are part of the stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::names::{
    Class, OPERATION_REFS, checkout_of, class_of, is_checkouts_own, is_remote_tracking, split_checkout,
};
use crate::error::Failure;
use crate::journal::{GitFiles, Journal};
use crate::project::Git;
use crate::sys::Kind;
use crate::text::sha256_hex;

pub(super) const STASH: &str = "refs/stash";
/// Starts the value of a ref that names another.
pub(super) const SYMBOLIC: &str = "ref: ";
pub(super) const LIST_INDEX: [&str; 3] = ["ls-files", "-svz", "--sparse"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Meaning {
    /// Git was there, and could read every ref. Otherwise `refs` and `stash` say nothing.
    pub(super) is_readable: bool,
    /// All but the stash. Those of a linked checkout start with its `worktrees/NAME/`.
    pub(super) refs: BTreeMap<String, String>,
    /// Each id with its message, oldest first.
    pub(super) stash: Vec<(String, String)>,
    /// For each checkout whose index git could read, a hash of the entries.
    pub(super) indexes: BTreeMap<String, String>,
}

impl Meaning {
    /// It is stored as the file with no name.
    pub(super) fn take_from(files: &mut GitFiles, journal: &Journal) -> Result<Self, Failure> {
        match files.remove(&b""[..]) {
            Some(file) => Ok(serde_json::from_slice(&Contents::new(journal).bytes(&file)?)?),
            None => Ok(Self::default()),
        }
    }

    /// What `files` mean, of which those with the `stirred` names are not as they were for `self`.
    pub(super) fn updated(&self, git: &Git, folder: &Path, files: &GitFiles, stirred: &[&[u8]]) -> Self {
        // Git would follow a link out of the repository.
        let mut links = files.values().filter(|file| file.kind == Kind::Link).map(|file| class_of(&file.name));
        if links
            .any(|class| matches!(class, Class::Ref | Class::Reflog | Class::Index | Class::Object | Class::Derived))
        {
            return Self::default();
        }
        let is_stirred = |checkout: &str, classes: &[Class]| {
            let is_its = |name: &&[u8]| classes.contains(&class_of(name)) && checkout_of(name) == checkout;
            !self.is_readable || stirred.iter().any(is_its)
        };
        let mut new = Self { is_readable: files.contains_key(&b"HEAD"[..]), ..Self::default() };
        for checkout in checkouts(files) {
            let reader = Reader { git, folder, checkout: &checkout };
            let of_refs = [Class::Ref, Class::Reflog, Class::Object, Class::Config, Class::Plain];
            if is_stirred(&checkout, &of_refs) {
                new.is_readable = new.is_readable && reader.add_refs(&mut new).is_some();
            } else {
                let own = self.refs.iter().filter(|(name, _)| split_checkout(name).0 == checkout);
                new.refs.extend(own.map(|(name, value)| (name.clone(), value.clone())));
                if checkout.is_empty() {
                    new.stash.clone_from(&self.stash);
                }
            }
            let digest = match self.indexes.get(&checkout) {
                Some(digest) if !is_stirred(&checkout, &[Class::Index]) => Some(digest.clone()),
                _ => reader.ask(&LIST_INDEX, b"").map(|entries| sha256_hex(&entries)),
            };
            new.indexes.extend(digest.map(|digest| (checkout, digest)));
        }
        if !new.is_readable {
            new.refs.clear();
            new.stash.clear();
        }
        new
    }

    /// What a checkout's `HEAD` holds, and the commit that this leads to.
    pub(super) fn head(&self, checkout: &str) -> Option<(&str, Option<&str>)> {
        let value = self.refs.get(&format!("{checkout}HEAD"))?;
        let commit = value.strip_prefix(SYMBOLIC).map_or(Some(value), |branch| self.refs.get(branch));
        Some((value, commit.map(String::as_str)))
    }

    pub(super) fn branch(&self, checkout: &str) -> Option<&str> {
        self.head(checkout)?.0.strip_prefix(SYMBOLIC)
    }

    /// The ids that refs and stashes name.
    pub(super) fn tips(&self) -> BTreeSet<&String> {
        self.refs
            .values()
            .filter(|value| !value.starts_with(SYMBOLIC))
            .chain(self.stash.iter().map(|(id, _)| id))
            .collect()
    }

    /// Those of the branches and detached heads.
    pub(super) fn local_tips(&self) -> BTreeSet<&String> {
        let own =
            self.refs.iter().filter(|(name, _)| name.starts_with("refs/heads/") || split_checkout(name).1 == "HEAD");
        own.map(|(_, value)| value).filter(|value| !value.starts_with(SYMBOLIC)).collect()
    }

    pub(super) fn has_local_refs_of(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| it.refs.iter().filter(|(name, _)| !is_remote_tracking(name)));
        own.eq(others) && self.stash == other.stash
    }
}

/// The main checkout, and each linked one that has its `HEAD`.
pub(super) fn checkouts(files: &GitFiles) -> BTreeSet<String> {
    let heads = files.keys().filter(|name| name.ends_with(b"HEAD")).filter_map(|name| str::from_utf8(name).ok());
    heads.map(split_checkout).filter(|(_, rest)| *rest == "HEAD").map(|(checkout, _)| checkout.to_owned()).collect()
}

/// Asks git about one checkout. It is never told of the working tree.
pub(super) struct Reader<'a> {
    pub(super) git: &'a Git,
    pub(super) folder: &'a Path,
    pub(super) checkout: &'a str,
}

impl Reader<'_> {
    pub(super) fn ask(&self, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
        let own = format!("--git-dir=./{}", self.checkout);
        self.git.ask(self.folder, &[&[&own, "--work-tree=."], arguments].concat(), input)
    }

    pub(super) fn text(&self, arguments: &[&str], input: &str) -> Option<String> {
        String::from_utf8(self.ask(arguments, input.as_bytes())?).ok()
    }

    fn add_refs(&self, meaning: &mut Meaning) -> Option<()> {
        let checkout = self.checkout;
        // Asking for the type makes git fail on a ref whose object is missing.
        let listed = self.text(&["for-each-ref", "--format=%(refname) %(objectname) %(symref) %(objecttype)"], "")?;
        for line in listed.lines() {
            let [name, id, target, _] = Vec::from_iter(line.split(' '))[..] else { return None };
            let value = if target.is_empty() { id.to_owned() } else { format!("{SYMBOLIC}{target}") };
            if checkout.is_empty() || is_checkouts_own(name) {
                meaning.refs.insert(format!("{checkout}{name}"), value);
            }
        }
        let names = [&["HEAD"], &OPERATION_REFS[..]].concat();
        let ids = self.text(&["cat-file", "--batch-check=%(objectname) %(objecttype)"], &(names.join("\n") + "\n"))?;
        for (name, line) in names.iter().zip(ids.lines()) {
            meaning.refs.extend(line.strip_suffix(" commit").map(|id| (format!("{checkout}{name}"), id.to_owned())));
        }
        let head = format!("{checkout}HEAD");
        if let Some(branch) = self.text(&["symbolic-ref", "-q", "HEAD"], "") {
            meaning.refs.insert(head.clone(), format!("{SYMBOLIC}{}", branch.trim_end()));
        }
        if let Some(top) = meaning.refs.remove(STASH) {
            meaning.stash = self.stash(top)?;
        }
        meaning.refs.contains_key(&head).then_some(())
    }

    fn stash(&self, top: String) -> Option<Vec<(String, String)>> {
        let log = self.ask(&["log", "-g", "--no-show-signature", "--format=%H %gs", STASH, "--"], b"")?;
        let log = String::from_utf8_lossy(&log);
        let entries = log.lines().rev().filter_map(|line| line.split_once(' '));
        let mut stash: Vec<_> = entries.map(|(id, message)| (id.to_owned(), message.to_owned())).collect();
        // The ref outlives a log that has been expired.
        if stash.last().is_none_or(|(id, _)| *id != top) {
            stash.push((top, String::new()));
        }
        Some(stash)
    }
}
