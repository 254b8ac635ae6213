//! The log that `SAFEROOT_LOG` turns on. It goes to stderr, since stdout may carry a protocol.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;

use crate::secrets::log_mask;

const VARIABLE: &str = "SAFEROOT_LOG";

pub(super) fn start() {
    let Some(wanted) = std::env::var(VARIABLE).ok().filter(|wanted| !wanted.is_empty()) else { return };
    // A hook must answer all the same, so a mistake here stops nothing.
    let Ok(targets) = wanted.parse::<Targets>() else {
        let _ =
            writeln!(io::stderr(), "saferoot: {VARIABLE} is ignored: it is not a level, nor a list of MODULE=LEVEL");
        return;
    };
    log_mask::turn_on();
    // Other crates log whole requests, which may hold a secret that no file has yet.
    let is_ours = filter_fn(|metadata| metadata.target().starts_with("saferoot"));
    let lines = tracing_subscriber::fmt().with_max_level(LevelFilter::TRACE).with_writer(MaskedLine::default).finish();
    // It fails only if the program that embeds this one has a subscriber already.
    let _ = tracing::subscriber::set_global_default(lines.with(targets).with(is_ours));
}

/// Holds one event's text until it is whole, so that no secret is split between two writes.
#[derive(Default)]
struct MaskedLine(Vec<u8>);

impl Write for MaskedLine {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for MaskedLine {
    fn drop(&mut self) {
        let _ = io::stderr().write_all(log_mask::mask(&String::from_utf8_lossy(&self.0)).as_bytes());
    }
}
