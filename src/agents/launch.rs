//! How the agent that called this hook was started. It tells a hook nothing of that, so its process is looked at.

use std::path::Path;

use crate::sys::ambient;

/// What may stand between an agent and its hook.
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "fish"];

pub(super) struct Launch {
    process: String,
    pub(super) words: Vec<String>,
}

impl Launch {
    /// `None` where there is no `/proc`.
    pub(super) fn of_caller() -> Option<Self> {
        let mut process = "self".to_owned();
        loop {
            let status = ambient::process_file(&process, "status").ok()?;
            process = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned();
            let line = ambient::process_file(&process, "cmdline").ok()?;
            let words = Vec::from_iter(line.split_terminator('\0').map(str::to_owned));
            if !SHELLS.contains(&Path::new(words.first()?).file_name()?.to_str()?) {
                return Some(Self { process, words });
            }
        }
    }

    pub(super) fn has_terminal(&self) -> bool {
        [0, 1].into_iter().all(|stream| {
            ambient::process_stream(&self.process, stream)
                .is_ok_and(|device| device.starts_with("/dev/pts") || device.to_string_lossy().starts_with("/dev/tty"))
        })
    }

    /// What `flag` is given, each time that it is. With `takes_many`, it gets each word up to the next flag.
    pub(super) fn values(&self, flag: &str, takes_many: bool) -> Vec<String> {
        let (mut values, mut is_open) = (Vec::new(), false);
        for word in self.words.iter().take_while(|word| *word != "--") {
            if word.starts_with('-') {
                values.extend(word.strip_prefix(flag).and_then(|rest| rest.strip_prefix('=')).map(str::to_owned));
                is_open = word == flag;
            } else if is_open {
                values.push(word.clone());
                is_open = takes_many;
            }
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::Launch;

    #[test]
    fn a_flag_takes_its_own_words_and_no_prompt() {
        let words = "agent --add-dir a b -p c --add-dir=d --add-dirs e -- --add-dir f";
        let launch = Launch { process: String::new(), words: words.split(' ').map(str::to_owned).collect() };
        assert_eq!(launch.values("--add-dir", true), ["a", "b", "d"]);
        assert_eq!(launch.values("--add-dir", false), ["a", "d"]);
    }
}
