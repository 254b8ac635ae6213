//! A container that `docker run` makes. Only what is mounted in it outlives the command.

use std::path::{Path, PathBuf};

use super::Command;
use crate::approvals::arguments::Arguments;
use crate::approvals::word::{Word, has_drive, path_from};

/// Stands for the image's own working folder, which the command line does not give.
const IMAGE_FOLDER: &str = "/…";

#[derive(Debug)]
pub(in crate::approvals) struct Container {
    /// Each place inside, and what is mounted there.
    mounts: Vec<(PathBuf, Word)>,
    /// It may reach more than the command line names.
    reaches_more: bool,
    pub(super) start: PathBuf,
}

impl Container {
    pub(super) fn new(arguments: &Arguments<'_>, cwd: Option<&Path>) -> Self {
        let volumes = arguments.values("-v --volume").filter_map(|value| {
            let drive = if cfg!(windows) && has_drive(value.text) { 2 } else { 0 };
            let (source, rest) = value.text.split_at(drive + value.text[drive..].find(':')?);
            Some((source, rest[1..].split(':').next()?))
        });
        let mounts = arguments.values("--mount").filter_map(|value| {
            let field = |names: &[&str]| {
                value.text.split(',').filter_map(|part| part.split_once('=')).find(|(name, _)| names.contains(name))
            };
            Some((field(&["source", "src"])?.1, field(&["target", "dst", "destination"])?.1))
        });
        // Where a named volume lies is not known.
        let on_host = |source: &str| match cwd
            .filter(|_| (source.starts_with(['/', '.']) || has_drive(source)) && !source.contains('$'))
        {
            Some(cwd) => Word::literal(path_from(cwd, source).to_string_lossy()),
            None => Word::unknown(),
        };
        Self {
            mounts: volumes.chain(mounts).map(|(source, target)| (target.into(), on_host(source))).collect(),
            reaches_more: arguments.has("--volumes-from --privileged --device"),
            start: arguments.values("-w --workdir").last().map_or(IMAGE_FOLDER, |value| value.text).into(),
        }
    }
}

impl Command {
    /// Whether nothing that it does to its machine lasts.
    pub(in crate::approvals) fn is_thrown_away(&self) -> bool {
        self.container.as_ref().is_some_and(|container| container.mounts.is_empty() && !container.reaches_more)
    }

    /// What a path stands for outside the container that the command runs in, if there is one.
    pub(in crate::approvals) fn on_host(&self, word: &Word) -> Vec<Word> {
        let Some(container) = &self.container else { return vec![word.clone()] };
        let path = self.place(&word.text);
        if self.is_thrown_away() {
            return Vec::new();
        }
        if container.reaches_more && path.starts_with("/dev") {
            return vec![word.clone()];
        }
        let whole = if path.ends_with("*") { path.parent().unwrap_or(&path) } else { &path };
        let translate = |(inside, source): &(PathBuf, Word)| match path.strip_prefix(inside) {
            Ok(rest) if rest.as_os_str().is_empty() => Some(source.clone()),
            Ok(rest) => {
                let text = rest.to_string_lossy().into_owned();
                let unknown_at = word.unknown_at.map(|_| text.rfind('/').map_or(0, |at| at + 1));
                Some(Word { text, written: None, unknown_at, ..*word }.beneath(source))
            }
            Err(_) => inside.starts_with(whole).then(|| source.clone()),
        };
        let mut words: Vec<Word> = container.mounts.iter().filter_map(translate).collect();
        if container.reaches_more || word.unknown_at == Some(0) || !path.has_root() || path.starts_with(IMAGE_FOLDER) {
            words.push(Word { unknown_at: Some(0), ..word.clone() });
        }
        words
    }
}
