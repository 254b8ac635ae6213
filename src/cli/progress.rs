//! Shows long work on a terminal, on one line that is wiped when the work is done.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::progress::Progress;

const QUIET_START: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(100);
const WIPE: &str = "\r\x1b[K";

#[derive(Default)]
struct Line {
    /// When the line may next be drawn. `None` between pieces of work.
    due: Option<Instant>,
    is_drawn: bool,
}

pub(super) fn on_terminal() -> Progress {
    let line = Mutex::new(Line::default());
    Progress(Some(Arc::new(move |work, done, total| {
        let mut line = line.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        if done >= total {
            if std::mem::take(&mut *line).is_drawn {
                let _ = write!(io::stderr(), "{WIPE}");
            }
        } else if now >= *line.due.get_or_insert(now + QUIET_START) {
            *line = Line { due: Some(now + INTERVAL), is_drawn: io::stderr().is_terminal() };
            if line.is_drawn {
                let _ = write!(io::stderr(), "{WIPE}saferoot: {work}, {done} of {total}");
            }
        }
    })))
}
