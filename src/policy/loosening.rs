//! What a project's policy would loosen. A cloned repository is untrusted, so that waits for `saferoot trust`.

use std::path::PathBuf;

use super::file::{Document, Origin, Source};
use crate::text::{listed, sha256_hex, utf8};

#[derive(Debug, Clone)]
pub(crate) struct Loosening {
    pub(crate) file: PathBuf,
    /// Of the text that `parts` were read from.
    pub(crate) sha256: String,
    /// One line for each thing that it loosens.
    pub(crate) parts: Vec<String>,
    pub(crate) is_trusted: bool,
}

impl super::Policy {
    /// A line for each project policy that would loosen something, and is not trusted.
    pub(crate) fn untrusted(&self) -> impl Iterator<Item = String> {
        self.loosenings.iter().filter(|policy| !policy.is_trusted).map(|policy| {
            let parts = listed(policy.parts.iter().cloned(), 5);
            let file = utf8(&policy.file);
            format!("{file} is not trusted, or has changed since, so this is ignored until `saferoot trust`: {parts}")
        })
    }
}

impl Loosening {
    /// `None` if the file is not a project's, or only tightens.
    pub(super) fn of(source: &Source, document: &Document) -> Option<Self> {
        let (Origin::Project(file) | Origin::Named(file, _)) = &source.origin else { return None };
        let mut parts = Vec::new();
        parts.extend(document.commands.allow.iter().map(|entry| format!("[commands] allow {:?}", entry.get_ref())));
        let run = &document.run;
        for (key, grants) in [("read", &run.read), ("write", &run.write), ("sockets", &run.sockets)] {
            parts.extend(grants.iter().map(|grant| format!("[run] {key} {grant:?}")));
        }
        for program in &run.program {
            for (key, grants) in [("read", &program.read), ("write", &program.write), ("sockets", &program.sockets)] {
                parts.extend(grants.iter().map(|grant| format!("[[run.program]] {:?} {key} {grant:?}", program.name)));
            }
        }
        parts.extend((run.dotenv == Some(true)).then(|| "[run] dotenv = true".to_owned()));
        parts.extend(run.checkpoints.map(|is_on| format!("[run] checkpoints = {is_on}")));
        for relax in &document.relax {
            parts
                .extend(relax.allow.iter().map(|access| format!("[[relax]] {:?}: allow {access}", relax.id.get_ref())));
        }
        (!parts.is_empty()).then(|| Self {
            file: file.clone(),
            sha256: sha256_hex(source.text.as_bytes()),
            parts,
            is_trusted: source.is_trusted,
        })
    }
}
