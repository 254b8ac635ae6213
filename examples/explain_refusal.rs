//! Says why a write would be refused: `cargo run --example explain_refusal -- PATH`.

use saferoot::{Access, Guard};

fn main() -> Result<(), saferoot::Failure> {
    let path = std::env::args_os().nth(1).unwrap_or_else(|| "~/.ssh/authorized_keys".into());
    let decision = Guard::from_env()?.check(path, Access::Write);

    println!("{}: {}", decision.path, decision.verdict);
    let details =
        [("rule", decision.rule), ("from", decision.source), ("why", decision.reason), ("do", decision.remedy)];
    for (label, text) in details {
        if let Some(text) = text {
            println!("  {label}: {text}");
        }
    }
    for step in &decision.trace {
        println!("  via: {step}");
    }
    Ok(())
}
