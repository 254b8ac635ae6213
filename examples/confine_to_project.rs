//! Keeps writes inside one project folder.

use saferoot::Guard;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workspace = tempfile::tempdir()?;
    let project = workspace.path().join("project");
    let guard = Guard::builder().root(&project).build()?;

    for name in ["src/main.rs", "../elsewhere.txt"] {
        println!("{}", guard.write(project.join(name), "fn main() {}\n"));
    }
    Ok(())
}
