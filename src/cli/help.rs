//! The top page of `--help`, with the commands grouped by job.

use std::fmt::Write;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Start here", &["setup", "status", "diff", "undo", "redo", "why", "doctor"]),
    ("Shell commands", &["run", "approvals", "config"]),
    ("Policy and history", &["check", "rules", "allow", "trust", "log", "footer"]),
    ("Look at files", &["read", "ls", "info", "search"]),
    ("Change files", &["write", "edit", "patch", "mv", "cp", "rm", "mkdir", "env"]),
    ("Connect one agent", &["install", "uninstall", "mcp", "hook"]),
];

pub(super) fn grouped(cli: clap::Command) -> clap::Command {
    let shown = Vec::from_iter(cli.get_subcommands().filter(|command| !command.is_hide_set()));
    let is_grouped = |name: &&str| GROUPS.iter().any(|(_, names)| names.contains(name));
    let others = Vec::from_iter(shown.iter().map(|command| command.get_name()).filter(|name| !is_grouped(name)));
    let mut page = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS.into_iter().chain([("Other", &others[..])]) {
        let _ = writeln!(page, "\n{heading}:");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let _ = writeln!(page, "  {:<12} {}", command.get_name(), command.get_about().cloned().unwrap_or_default());
        }
    }
    cli.help_template(page + "\nGlobal options:\n{options}{after-help}")
}
