//! The `saferoot` command.

fn main() -> std::process::ExitCode {
    saferoot::command_line()
}
