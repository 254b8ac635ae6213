//! The two top pages of help: `--help` shows the few commands that most people use, and `help` shows them all, by job.

use std::fmt::Write;

type Group = (&'static str, &'static [&'static str]);

const EVERYDAY: Group = ("Everyday commands", &["setup", "status", "diff", "undo", "redo", "why", "doctor", "run"]);
const OTHERS: [Group; 5] = [
    ("Policy and history", &["check", "rules", "allow", "trust", "approvals", "config", "log", "footer"]),
    ("Look at files", &["read", "ls", "info", "search"]),
    ("Change files", &["write", "edit", "patch", "mv", "cp", "rm", "mkdir", "env"]),
    ("Connect one agent", &["install", "uninstall", "mcp", "hook"]),
    ("Other", &["completions"]),
];

const SHORT_END: &str = "
Examples:
  saferoot setup
  saferoot undo --turn
  saferoot run -- make test

`saferoot help` lists every command and the global options, and `saferoot help COMMAND` describes one.
";
const FULL_END: &str = "
Global options:
{options}

`saferoot help COMMAND` describes one command.
Exit status: 0 done or allowed, 1 failed, 2 approval needed, 3 refused.
";

/// Gives the command line the top page that these arguments ask for.
pub(super) fn with_top_page(cli: clap::Command, mut words: std::env::ArgsOs) -> clap::Command {
    let (others, end) = if words.any(|word| word == "help") { (&OTHERS[..], FULL_END) } else { (&[][..], SHORT_END) };
    let mut page = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, names) in [&EVERYDAY].into_iter().chain(others) {
        let _ = writeln!(page, "\n{heading}:");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let _ = writeln!(page, "  {:<12} {}", command.get_name(), command.get_about().cloned().unwrap_or_default());
        }
    }
    cli.help_template(page + end)
}

#[test]
fn every_command_has_a_group() {
    let cli = <super::args::Cli as clap::CommandFactory>::command();
    let mut shown: Vec<_> = cli.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name()).collect();
    let mut grouped: Vec<_> = [&EVERYDAY].into_iter().chain(&OTHERS).flat_map(|(_, names)| names.to_vec()).collect();
    shown.sort();
    grouped.sort();
    assert_eq!(shown, grouped);
}
