//! One word of a command, as its program would receive it.

use std::path::{Path, PathBuf};

/// Whether a path starts as `C:/` does.
pub(super) fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// A shell's path, from a folder. Under Git Bash, `/c/a` is on a drive and `/dev/null` is on none.
pub(super) fn path_from(folder: &Path, path: &str) -> PathBuf {
    if cfg!(windows) && path.starts_with('/') {
        return crate::sys::from_git_bash(path).as_deref().unwrap_or(path).into();
    }
    folder.join(path)
}

/// A path as the lists in `data/` spell it: with slashes, and a drive where WSL mounts it.
pub(super) fn as_listed(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.split_once(':').filter(|_| cfg!(windows)) {
        Some((drive, rest)) => format!("/mnt/{drive}{}", rest.replace('\\', "/").trim_end_matches('/')),
        None if cfg!(windows) => text.replace('\\', "/"),
        None => text.into_owned(),
    }
}

/// Where text came from, as far as that makes running it dangerous.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Taint {
    pub(super) downloaded: bool,
    /// The program that decoded it.
    pub(super) decoded: Option<&'static str>,
    pub(super) process_ids: bool,
    /// It is the output of `crontab -l`, perhaps with more.
    pub(super) has_crontab: bool,
    /// It is the output of `ssh-keyscan`.
    pub(super) has_host_keys: bool,
    /// The variable that it came from may have kept an earlier value.
    pub(super) is_uncertain: bool,
    /// One bit for each command whose output may be a secret, and is in this text.
    pub(super) secrets: u64,
}

impl Taint {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            downloaded: self.downloaded || other.downloaded,
            decoded: self.decoded.or(other.decoded),
            process_ids: self.process_ids || other.process_ids,
            has_crontab: self.has_crontab || other.has_crontab,
            has_host_keys: self.has_host_keys || other.has_host_keys,
            is_uncertain: self.is_uncertain || other.is_uncertain,
            secrets: self.secrets | other.secrets,
        }
    }
}

/// How much of a folder a search gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Everything,
    Some,
    /// Only names such as `*.pyc`.
    Caches,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Word {
    /// What the program would get. An unknown expansion stays as it was written.
    pub(super) text: String,
    /// The same before `~` and variables were expanded, if that differs.
    pub(super) written: Option<String>,
    /// Where in `text` the first unknown expansion starts.
    pub(super) unknown_at: Option<usize>,
    pub(super) has_wildcard: bool,
    pub(super) taint: Taint,
    /// It stands for the results of a search in its parent folder.
    pub(super) reach: Option<Reach>,
    /// It is another value of the word before it, as a loop's variable gives.
    pub(super) is_alternative: bool,
}

impl Word {
    pub(super) fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A value that cannot be known.
    pub(super) fn unknown() -> Self {
        Self { text: "${_}".to_owned(), unknown_at: Some(0), ..Self::default() }
    }

    pub(super) fn is_absolute(&self) -> bool {
        self.text.starts_with('/') || (cfg!(windows) && has_drive(&self.text))
    }

    /// The same path, taken from another folder.
    pub(super) fn beneath(&self, folder: &Self) -> Self {
        if self.is_absolute() || self.text.starts_with('~') {
            return self.clone();
        }
        let unknown_at = folder.unknown_at.or(self.unknown_at.map(|at| at + folder.text.len() + 1));
        Self { text: format!("{}/{}", folder.text, self.text), written: None, unknown_at, ..*self }
    }

    /// For the results of a search, the folder that is searched.
    pub(super) fn searched_folder(&self) -> Self {
        let text =
            self.text.rsplit_once('/').map_or(&*self.text, |(folder, _)| if folder.is_empty() { "/" } else { folder });
        let unknown_at = self.unknown_at.filter(|at| *at < text.len());
        Self { text: text.to_owned(), written: None, unknown_at, reach: None, ..*self }
    }

    pub(super) fn written(&self) -> &str {
        self.written.as_deref().unwrap_or(&self.text)
    }

    /// For a glob that the program expands itself.
    pub(super) fn into_pattern(self) -> Self {
        Self { has_wildcard: self.text.contains(['*', '?']), ..self }
    }

    /// The word from an offset on, as the value in `NAME=value` or `-ofile`.
    pub(super) fn tail(&self, from: usize) -> Self {
        let unknown_at = self.unknown_at.map(|at| at.saturating_sub(from));
        Self { text: self.text[from..].to_owned(), written: None, unknown_at, ..*self }
    }

    pub(super) fn push(&mut self, text: &str) {
        self.text.push_str(text);
        if let Some(written) = &mut self.written {
            written.push_str(text);
        }
    }

    pub(super) fn push_value(&mut self, source: &str, value: &Self, is_quoted: bool) {
        self.written.get_or_insert_with(|| self.text.clone()).push_str(source);
        self.unknown_at = self.unknown_at.or(value.unknown_at.map(|at| at + self.text.len()));
        self.has_wildcard |= value.has_wildcard || (!is_quoted && value.text.contains(['*', '?']));
        self.taint = self.taint.or(value.taint);
        self.text.push_str(&value.text);
    }
}
