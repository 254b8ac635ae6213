//! Keeps other writers out between reading a file and replacing it.
//!
//! The lock is on the folder. A lock on the file would stay with the inode that a rename replaces.

use std::collections::BTreeMap;
use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cap_std::fs::Dir;

use crate::error::{At, Code, Error, Failure};
use crate::resolve::{Target, changed_meanwhile};
use crate::sys::{Lockable, Sharing, Stat};

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
const ATTEMPTS: usize = 8;
/// How many times over a writer waits, while others keep landing their changes.
const MOST_WAITS: usize = 4;

/// Held folders. Dropping it lets go of them.
#[derive(Debug, Default)]
pub(crate) struct Locks {
    folders: Vec<PathBuf>,
    handles: Vec<Lockable>,
    /// Some folder cannot be read, or its file system has no locks.
    pub(super) incomplete: bool,
}

/// Whether other writers are kept out of a folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Locking {
    Held,
    NotHeld,
}

/// Locks the folders of the targets that `judge` gives, and returns what it gives under the lock.
pub(crate) fn judge_locked<T>(
    judge: impl Fn() -> Result<T, Error>,
    targets: impl Fn(&T) -> Vec<&Target>,
) -> Result<(T, Locks), Error> {
    let mut judged = judge()?;
    for _ in 0..ATTEMPTS {
        let locks = match Locks::take(&targets(&judged)) {
            Err(failure) if failure.code() != Code::Conflict => return Err(failure.into()),
            locks => locks.ok(),
        };
        judged = judge()?;
        if let Some(locks) =
            locks.filter(|locks| targets(&judged).iter().all(|target| locks.covers(target.existing_ancestor())))
        {
            return Ok((judged, locks));
        }
    }
    Err(changed_meanwhile().into())
}

/// [`judge_locked`] for one target.
pub(crate) fn judge_one_locked(judge: impl Fn() -> Result<Target, Error>) -> Result<(Target, Locks), Error> {
    judge_locked(judge, |target| vec![target])
}

impl Locks {
    fn take(targets: &[&Target]) -> Result<Self, Failure> {
        let holders: BTreeMap<&Path, &Target> =
            targets.iter().map(|&target| (target.existing_ancestor(), target)).collect();
        let mut locks = Self::default();
        // Everyone locks in order of identity, so no two writers wait for each other.
        let mut handles = BTreeMap::new();
        for (folder, target) in holders {
            locks.folders.push(folder.to_owned());
            let dir = target.open_existing_ancestor()?;
            match Lockable::folder(&dir) {
                Ok(handle) => {
                    drop(handles.insert(Stat::from(&dir.dir_metadata().at(target.asked())?).identity, (handle, dir)))
                }
                Err(error)
                    if matches!(
                        error.kind(),
                        std::io::ErrorKind::PermissionDenied | std::io::ErrorKind::Unsupported
                    ) =>
                {
                    locks.incomplete = true
                }
                Err(error) => return Err(Failure::io(target.asked(), &error)),
            }
        }
        let deadline = Instant::now() + PATIENCE;
        for (mut handle, dir) in handles.into_values() {
            locks.incomplete |= !acquire_in_turn(&mut handle, &dir, deadline)?;
            locks.handles.push(handle);
        }
        Ok(locks)
    }

    fn covers(&self, folder: &Path) -> bool {
        self.folders.binary_search_by(|held| held.as_path().cmp(folder)).is_ok()
    }

    pub(super) fn of(&self, folder: Option<&Path>) -> Locking {
        if !self.incomplete && folder.is_some_and(|folder| self.covers(folder)) {
            Locking::Held
        } else {
            Locking::NotHeld
        }
    }
}

/// Locks an open folder or file until the result is dropped, waiting no longer than a writer does.
pub(crate) fn lock_handle(handle: impl Into<Lockable>, sharing: Sharing) -> Result<Locks, Failure> {
    let mut handle = handle.into();
    let incomplete = !acquire(&mut handle, sharing, Instant::now() + PATIENCE)?;
    Ok(Locks { folders: Vec::new(), handles: vec![handle], incomplete })
}

/// A long queue is no stuck writer, so the wait goes on while the folder changes.
fn acquire_in_turn(handle: &mut Lockable, dir: &Dir, mut deadline: Instant) -> Result<bool, Failure> {
    if handle.try_lock(Sharing::Alone).is_ok() {
        return Ok(true);
    }
    let last_change = || dir.dir_metadata().ok().map(|metadata| Stat::from(&metadata).changed);
    for _ in 1..MOST_WAITS {
        let before = last_change();
        match acquire(handle, Sharing::Alone, deadline) {
            Err(_) if last_change() != before => deadline = Instant::now() + PATIENCE,
            outcome => return outcome,
        }
    }
    acquire(handle, Sharing::Alone, deadline)
}

/// `Ok(false)` if the file system has no locks.
fn acquire(handle: &mut Lockable, sharing: Sharing, deadline: Instant) -> Result<bool, Failure> {
    let mut pause = Duration::from_micros(50);
    loop {
        match handle.try_lock(sharing) {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(_)) => return Ok(false),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(pause),
            Err(TryLockError::WouldBlock) => {
                return Err(Failure::new(
                    Code::Busy,
                    format!("another writer kept the folder locked for {} s", PATIENCE.as_secs()),
                ));
            }
        }
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}
