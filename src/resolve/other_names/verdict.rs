//! Gathers every name of a path, and finds a rule that protects one of them.
//!
//! The names are the resolved path, the path as written, each link on the way, the spellings that
//! scans have found, and any protected name with the same identity. One denial among them refuses.

use std::path::{Path, PathBuf};

use path_clean::PathClean;

use super::cache::KnownNames;
use crate::decision::Access;
use crate::environment::split_tilde;
use crate::policy::roots::is_within;
use crate::policy::{Cursor, Hit};
use crate::resolve::Resolver;
use crate::resolve::locate::{Located, is_normal};
use crate::resolve::objection::{Denial, Objection};
use crate::sys::{Kind, Stat};
use crate::text::utf8;

/// How far into protected folders a file's identity is sought.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::resolve) enum Depth {
    /// Among the entries that scans have already seen.
    Scanned,
    Bottom,
}

impl Depth {
    /// Only a file with several hard links is worth the full search.
    pub(in crate::resolve) fn needed_for(stat: &Stat) -> Self {
        if stat.link_count > 1 { Self::Bottom } else { Self::Scanned }
    }
}

/// The other spellings of a resolved path, by way of links and mounts at protected places.
pub(in crate::resolve) fn spellings<'a>(known: &'a KnownNames, path: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
    let aliases = known.scans.iter().flat_map(|scan| &scan.links).chain(&known.mounts);
    aliases.filter(move |alias| is_within(path, &alias.real)).filter_map(move |alias| {
        Some(alias.spelling.components().chain(path.strip_prefix(&alias.real).ok()?.components()).collect())
    })
}

impl Resolver {
    /// Of several denials, the first that is locked, else the first.
    fn strongest(&self, denials: impl Iterator<Item = Denial>) -> Option<Denial> {
        denials.min_by_key(|denial| !self.policy.rule(denial.hit).locked)
    }

    pub(in crate::resolve) fn cursor_at(&self, known: &KnownNames, path: &Path, is_folder: bool) -> Cursor {
        match path.file_name() {
            Some(name) => self.policy.matcher.step(&known.cursor, name, is_folder),
            None => known.cursor.clone(),
        }
    }

    pub(in crate::resolve) fn objection_by_rule(
        &self,
        asked: &Path,
        absolute: &Path,
        located: &Located,
        is_folder: bool,
        access: Access,
    ) -> Option<Objection<'_>> {
        let known = self.names_known_in(located.path.parent().unwrap_or(&located.path), access);
        let own = self.policy.denial(&self.cursor_at(&known, &located.path, is_folder), access);
        let on_the_way = located
            .hops
            .iter()
            .filter_map(|hop| self.policy.denial_of(&hop.spelling, is_folder || hop.cut_short, access));
        let by_name =
            own.into_iter().chain(self.denial_as_written(asked, absolute, is_folder, access)).chain(on_the_way);
        let by_alias = self.denial_by_alias(&known, &located.path, is_folder, access);
        let by_identity =
            located.stat.and_then(|stat| self.denial_by_identity(&known, &stat, Depth::needed_for(&stat), access));
        let denial = self.strongest(by_name.map(Denial::from).chain(by_alias).chain(by_identity));
        denial
            .map(Objection::Protected)
            .or_else(|| known.scans.iter().find_map(|scan| scan.fault.clone()).map(Objection::Invalid))
    }

    /// A cleaned path may differ from where the kernel goes, so it can deny but never allow.
    fn denial_as_written(&self, asked: &Path, absolute: &Path, is_folder: bool, access: Access) -> Option<Hit> {
        let cleaned = (!is_normal(absolute)).then(|| absolute.clean());
        // Another account's home is guarded as one's own is.
        let other_account = split_tilde(asked).filter(|(account, _)| !account.is_empty() && !absolute.ends_with(asked));
        let at_home = other_account.and_then(|(_, rest)| Some(self.environment.home()?.join(rest).clean()));
        cleaned.into_iter().chain(at_home).find_map(|path| self.policy.denial_of(&path, is_folder, access))
    }

    pub(in crate::resolve) fn denial_by_alias(
        &self,
        known: &KnownNames,
        path: &Path,
        is_folder: bool,
        access: Access,
    ) -> Option<Denial> {
        self.strongest(spellings(known, path).filter_map(|spelling| {
            let hit = self.policy.denial_of(&spelling, is_folder, access)?;
            Some(Denial { hit, because: Some(format!("{} leads here", utf8(&spelling))) })
        }))
    }

    /// Catches hard links and files mounted from a protected place.
    pub(in crate::resolve) fn denial_by_identity(
        &self,
        known: &KnownNames,
        stat: &Stat,
        depth: Depth,
        access: Access,
    ) -> Option<Denial> {
        known.scans.iter().find_map(|scan| {
            let name = match scan.name_of(stat.identity) {
                Some(entry) => entry.spelling.clone(),
                None if depth == Depth::Bottom && stat.kind == Kind::File => scan.deep_name_of(stat)?,
                None => return None,
            };
            let hit = self.policy.denial_of(&name, stat.kind == Kind::Folder, access)?;
            Some(Denial { hit, because: Some(format!("it is the same file as {}", utf8(&name))) })
        })
    }

    /// A rule for something beneath `path` that removing or replacing `path` would undo.
    pub(in crate::resolve) fn denial_beneath(&self, path: &Path, access: Access) -> Option<Denial> {
        let known = self.names_known_in(path.parent().unwrap_or(path), access);
        let names = [path.to_owned()].into_iter().chain(spellings(&known, path));
        let patterns =
            names.filter_map(|name| self.policy.denial_beneath(&self.policy.matcher.walk(&name, true), access));
        let targets = known
            .scans
            .iter()
            .flat_map(|scan| &scan.links)
            .filter(|alias| alias.real != path && is_within(&alias.real, path));
        let targets = targets.filter_map(|alias| {
            let beneath = || self.policy.denial_beneath(&self.policy.matcher.walk(&alias.spelling, true), access);
            self.policy.denial_of(&alias.spelling, false, access).or_else(beneath)
        });
        let because = || Some("protected names lie beneath it".to_owned());
        self.strongest(patterns.chain(targets).map(|hit| Denial { hit, because: because() }))
    }
}
