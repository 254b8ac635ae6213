//! Plays a patch's sections out in memory, to learn what each path ends up holding.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::change::read_whole;
use crate::error::{At, Code, Failure, within_limit};
use crate::guard::Guard;
use crate::resolve::{Target, not_found};
use crate::sys::Kind;
use crate::transform::Fit;
use crate::transform::MAX_EDIT_BYTES;
use crate::transform::encoding::as_text;
use crate::transform::patch::{self, Section};

/// The most that the files of one patch may hold together.
const MAX_TOTAL_BYTES: u64 = 256 << 20;

/// A section's source and destination.
pub(super) type Ends = [Option<Target>; 2];

/// A file or link, as the patch has left it so far.
#[derive(Clone)]
pub(super) struct Draft {
    /// Shared with the original until a hunk changes them.
    pub(super) bytes: Rc<Vec<u8>>,
    pub(super) is_link: bool,
    pub(super) executable: Option<bool>,
    /// The path on the disk that it comes from.
    pub(super) origin: Option<PathBuf>,
    pub(super) fit: Fit,
}

impl Draft {
    pub(super) fn into_bytes(self) -> Vec<u8> {
        Rc::unwrap_or_clone(self.bytes)
    }
}

pub(super) struct PathState {
    pub(super) target: Target,
    pub(super) original: Option<Draft>,
    pub(super) current: Option<Draft>,
    /// What a new file has pushed aside, until the later section that removes it.
    displaced: Option<Draft>,
}

pub(super) fn taken(target: &Target) -> Failure {
    Failure::new(Code::AlreadyExists, "it already exists, and a patch never adds or moves a file over another")
        .at(target.asked())
}

/// The paths that sections delete or move away, with each section's number.
pub(super) fn leaving<'a>(sections: &'a [Section<'_>], ends: &'a [Ends]) -> impl Iterator<Item = (usize, &'a Path)> {
    let leaves =
        sections.iter().zip(ends).enumerate().filter(|(_, (section, _))| section.from != section.to && !section.copies);
    leaves.filter_map(|(index, (_, [source, _]))| Some((index, source.as_ref()?.path())))
}

fn load(target: &Target) -> Result<PathState, Failure> {
    let bytes = match target.kind() {
        Some(Kind::File) => Some(read_whole(target, MAX_EDIT_BYTES)?),
        Some(Kind::Link) => Some(target.link_text()?.into_os_string().into_encoded_bytes()),
        Some(Kind::Special) => {
            return Err(Failure::new(Code::InvalidInput, "a patch changes only files and links").at(target.asked()));
        }
        Some(Kind::Folder) | None => None,
    };
    let is_link = target.kind() == Some(Kind::Link);
    let original = bytes.map(|bytes| Draft {
        bytes: Rc::new(bytes),
        is_link,
        executable: None,
        origin: Some(target.path().to_owned()),
        fit: Fit::default(),
    });
    Ok(PathState { target: target.clone(), current: original.clone(), original, displaced: None })
}

pub(super) fn simulate(
    guard: &Guard,
    sections: &[Section<'_>],
    ends: &[Ends],
) -> Result<BTreeMap<PathBuf, PathState>, Failure> {
    let mut states: BTreeMap<PathBuf, PathState> = BTreeMap::new();
    let mut total = 0;
    for target in ends.iter().flatten().flatten() {
        if !states.contains_key(target.path()) {
            total += target.stat().map_or(0, |stat| stat.len);
            within_limit("the size of the patched files together", total, MAX_TOTAL_BYTES)?;
            states.insert(target.path().to_owned(), load(target)?);
        }
    }
    let last_to_leave: BTreeMap<&Path, usize> = leaving(sections, ends).map(|(index, path)| (path, index)).collect();
    for (index, (section, [source, destination])) in sections.iter().zip(ends).enumerate() {
        let mut version = Draft {
            bytes: Rc::default(),
            is_link: section.is_link,
            executable: None,
            origin: None,
            fit: Fit::default(),
        };
        if let Some((source, state)) = source.as_ref().and_then(|source| Some((source, states.get_mut(source.path())?)))
        {
            let leaves = section.from != section.to;
            let found = if section.copies {
                state.original.clone()
            } else {
                state.displaced.take_if(|_| leaves).or_else(|| state.current.take())
            };
            let is_folder =
                || Failure::new(Code::InvalidInput, "this is a directory, and a patch changes only files and links");
            version = found
                .ok_or_else(|| if source.kind() == Some(Kind::Folder) { is_folder() } else { not_found() })
                .at(source.asked())?;
            total += if section.copies { version.bytes.len() as u64 } else { 0 };
            within_limit("the size of the patched files together", total, MAX_TOTAL_BYTES)?;
        }
        let Some(named) = source.as_ref().or(destination.as_ref()) else { continue };
        if !section.hunks.is_empty() {
            if version.is_link && !section.is_link {
                return Err(Failure::new(
                    Code::InvalidInput,
                    "this is a link; change its target and move the link in two sections",
                )
                .at(named.asked()));
            }
            let apply = |file: &[u8]| patch::apply(file, &section.hunks, &mut version.fit);
            version.bytes = guard.change_content(named.asked(), &version.bytes, apply)?.into();
        }
        version.executable = section.executable.or(version.executable);
        let Some((destination, state)) =
            destination.as_ref().and_then(|target| Some((target, states.get_mut(target.path())?)))
        else {
            if !section.hunks.is_empty() && !as_text(&version.bytes).is_empty() {
                return Err(
                    Failure::new(Code::Conflict, "the file holds more than the patch deletes").at(named.asked())
                );
            }
            continue;
        };
        if let Some(occupant) = state.current.replace(version) {
            // Git lists files by name, so one may arrive before the one in its way has left.
            if !section.by_git
                || state.displaced.is_some()
                || last_to_leave.get(destination.path()).is_none_or(|&later| later <= index)
            {
                return Err(taken(destination));
            }
            state.displaced = Some(occupant);
        }
    }
    Ok(states)
}
