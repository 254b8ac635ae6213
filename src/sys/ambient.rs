//! Reads by path alone, with no verdict. Nothing here writes a file, and what it reads is not shown to a caller.

use std::fs::{self, File, ReadDir};
use std::io;
use std::path::{Path, PathBuf};

/// The resolver must see names to judge them, and undo asks whether a folder can be listed.
pub(crate) fn read_dir(folder: &Path) -> io::Result<ReadDir> {
    fs::read_dir(folder)
}

/// The end of a regular file that an agent keeps about its own work.
#[cfg(feature = "cli")]
pub(crate) fn tail(path: &Path, bytes: u64) -> io::Result<String> {
    use io::{Read, Seek};

    let size = Some(path.metadata()?).filter(fs::Metadata::is_file).ok_or(io::ErrorKind::InvalidInput)?.len();
    let (mut file, mut end) = (File::open(path)?, Vec::new());
    file.seek(io::SeekFrom::Start(size.saturating_sub(bytes)))?;
    file.take(bytes).read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).into_owned())
}

/// One of the kernel's files about a process.
pub(crate) fn process_file(process: &str, name: &str) -> io::Result<String> {
    fs::read_to_string(Path::new("/proc").join(process).join(name))
}

/// What a process has open as `descriptor`.
pub(crate) fn process_stream(process: &str, descriptor: u32) -> io::Result<PathBuf> {
    fs::read_link(format!("/proc/{process}/fd/{descriptor}"))
}

/// A terminal, or `/dev/null`.
pub(crate) fn open_device(device: &str) -> io::Result<File> {
    File::open(device)
}

pub(crate) fn open_device_to_write(device: &str) -> io::Result<File> {
    File::options().write(true).open(device)
}
