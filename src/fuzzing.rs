//! What the fuzz targets in `fuzz/` call. Built only for them, and for the tests that replay their findings.

use std::sync::LazyLock;

use crate::agents::known::AGENTS;
use crate::agents::{Options, dispatch};
use crate::policy::{Anchors, Draft, Origin, Source};
use crate::transform::dotenv::{self, Dialect};
use crate::transform::{Edit, diff, patch, splice};
use crate::{Access, Approvals, Environment, Guard};

/// A place that does not exist, so that no input can depend on the disk or change it.
fn nowhere() -> Environment {
    Environment::new("/nonexistent/project").with_var("HOME", "/nonexistent/home")
}

/// An input holds two texts, with a form feed between them.
fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    input.iter().position(|&byte| byte == 0x0c).map_or((input, b""), |at| (&input[..at], &input[at + 1..]))
}

/// A patch, then a file to apply it to. The patch also serves as an edit's old text.
pub fn patch(input: &[u8]) {
    let (text, file) = halves(input);
    for section in patch::parse(text).into_iter().flatten() {
        let _ = patch::apply(file, &section.hunks, &mut Vec::new()).map(|new| diff::unified("a", file, "b", &new));
    }
    let _ = splice::apply(file, &[Edit::new(text, "a\n b")], &mut Vec::new());
}

/// A dotenv file, then a value. Setting it twice must equal setting it once.
pub fn dotenv(input: &[u8]) {
    let (file, value) = halves(input);
    for dialect in [Dialect::Dotenv, Dialect::Shell] {
        let set = |file: &[u8]| dotenv::set(file, "K", &String::from_utf8_lossy(value), dialect).ok();
        let _ = dotenv::unset(file, "K", dialect);
        if let Some(once) = set(file) {
            assert_eq!(set(&once), Some(once));
        }
    }
}

/// A policy file, then a path. No file can lift a built-in denial.
pub fn policy(input: &[u8]) {
    let (text, path) = halves(input);
    let origin = Origin::Project("/nonexistent/project/protected-paths.toml".into());
    let source = Source::new(origin, String::from_utf8_lossy(text).into_owned());
    let anchors = Anchors { homes: nowhere().homes(), hermes_homes: nowhere().hermes_homes(), ..Anchors::default() };
    if let Ok(policy) = Draft::new(vec![source]).compile(&anchors) {
        let _ = policy.denial_of(&nowhere().absolute(&crate::sys::path_from_bytes(path)), false, Access::Read);
        assert!(policy.denial_of("/nonexistent/project/.env".as_ref(), false, Access::Read).is_some());
    }
}

/// A command, which is judged and never run.
pub fn command(input: &[u8]) {
    static APPROVALS: LazyLock<Approvals> = LazyLock::new(|| {
        Approvals::new(&Guard::builder().environment(nowhere()).build().expect("there is no policy file"))
            .backend("ssh")
    });
    assert!(APPROVALS.test(&String::from_utf8_lossy(input)).is_ok());
}

/// A hook's payload. Nothing is writable, and the answer must be one that the agent understands.
pub fn payload(input: &[u8]) {
    let builder =
        Guard::builder().environment(nowhere()).limit("none", Access::Write, []).limit("none", Access::Read, []);
    for &agent in AGENTS {
        let reply = dispatch::respond(agent, &builder, Ok(nowhere()), Options::default(), Ok(input.to_vec()));
        assert!(reply.exit == 0 || reply.stdout.is_some());
        assert!(reply.stderr.is_none_or(|reason| !reason.contains("an internal error")));
    }
}

#[test]
fn seeds_and_findings_replay() {
    for (name, target) in [
        ("patch", patch as fn(&[u8])),
        ("dotenv", dotenv),
        ("policy", policy),
        ("command", command),
        ("payload", payload),
    ] {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz-inputs").join(name);
        let inputs: Vec<_> =
            folder.read_dir().unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect();
        assert!(!inputs.is_empty());
        for input in &inputs {
            target(input);
        }
    }
}
