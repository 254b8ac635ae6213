//! An agent's `read_file` and `write_file` tools.

use saferoot::{Environment, Guard};

fn read_file(guard: &Guard, path: &str) -> String {
    guard.read_to_string(path).unwrap_or_else(|error| format!("Error: {error}"))
}

/// The footer is the whole answer: it says what happened, whether or not the write landed.
fn write_file(guard: &Guard, path: &str, content: &str) -> String {
    guard.write(path, content).footer()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let environment = Environment::from_process()?.with_working_directory(&project);
    let guard = Guard::builder().environment(environment).build()?;

    println!("{}", write_file(&guard, "notes/today.md", "Ship it."));
    println!("{}", read_file(&guard, "notes/today.md"));
    println!("{}", write_file(&guard, ".env", "API_KEY=guess\n"));
    println!("{}", read_file(&guard, ".env"));
    Ok(())
}
