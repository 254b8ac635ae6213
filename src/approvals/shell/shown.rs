//! Whether a secret that a command prints reaches the agent.

use super::{Command, Stream};

/// Follows output that may be a secret through pipes and variables.
#[derive(Default)]
pub(super) struct Secrets {
    /// The command that each bit of `Taint::secrets` stands for.
    sources: Vec<usize>,
    shown: u64,
    /// Some file's variables may be in the environment by now.
    pub(super) has_loaded_file: bool,
}

impl Secrets {
    /// Notes that the stream goes to the agent or to a file.
    pub(super) fn show(&mut self, stream: &Stream) {
        self.shown |= stream.taint.secrets;
    }

    /// A command that there was no bit left for counts as shown.
    pub(super) fn mark_shown(&self, commands: &mut [Command]) {
        for (bit, &position) in self.sources.iter().enumerate() {
            commands[position].is_shown = bit >= u64::BITS as usize || self.shown >> bit & 1 == 1;
        }
    }

    pub(super) fn add_source(&mut self, position: usize) -> u64 {
        self.sources.push(position);
        u32::try_from(self.sources.len() - 1).ok().and_then(|bit| 1u64.checked_shl(bit)).unwrap_or(0)
    }
}
