//! Makes the stand-ins of a layout, on a file system that only the command's namespace has.

use std::fs::File;
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};

use crate::sandbox::plan::stand_in::StandIn;

pub(super) fn make(folder: &File, name: &str, stand_in: &StandIn) -> io::Result<()> {
    let create = |mode: u32| -> io::Result<File> {
        let file = rustix::fs::openat(folder, name, OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
        // Not at creation, where the umask would take a share.
        rustix::fs::fchmod(&file, Mode::from_raw_mode(mode))?;
        Ok(file.into())
    };
    match stand_in {
        StandIn::Folder => Ok(rustix::fs::mkdirat(folder, name, Mode::empty())?),
        StandIn::Closed => create(0).map(drop),
        StandIn::Link(target) => Ok(rustix::fs::symlinkat(target, folder, name)?),
        StandIn::Text { content, mode } => {
            let mut file = create(*mode)?;
            file.write_all(content)?;
            // Git does not trust its index for a file that is as new as the index.
            file.set_modified(SystemTime::now() - Duration::from_secs(2))
        }
    }
}
