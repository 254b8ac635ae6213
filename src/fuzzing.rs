//! What the fuzz targets in `fuzz/` call. Built only for them, and for the tests that replay their findings.

use std::sync::LazyLock;

use crate::agents::hook::dispatch;
use crate::agents::known::{self, AGENTS};
use crate::agents::{Options, Setup};
use crate::policy::{Anchors, Draft, IgnoreFile, Origin, Source};
use crate::project::Listing;
use crate::secrets::{Known, Layout, Masker, Stream};
use crate::transform::dotenv::{self, Dialect};
use crate::transform::git_patch::{self, GitMode, Side};
use crate::transform::{Edit, diff, encoding, harm, patch, splice};
use crate::{Access, Approvals, Environment, Guard};

/// Panics if an input breaks a promise.
pub type Target = fn(&[u8]);

/// Each has its seeds and findings in the folder of its name under `tests/fuzz-inputs`.
pub const TARGETS: [(&str, Target); 16] = [
    ("command", command),
    ("content", content),
    ("dotenv", dotenv),
    ("git-config", git_config),
    ("hook-settings", hook_settings),
    ("ignore", ignore),
    ("listing", listing),
    ("masker", masker),
    ("patch", patch),
    ("payload", payload),
    ("policy", policy),
    ("records", records),
    ("secret-file", secret_file),
    ("uri", uri),
    ("windows", windows),
    ("yaml", yaml),
];

/// A place that does not exist, so that no input can depend on the disk or change it.
fn nowhere() -> Environment {
    Environment::new("/nonexistent/project").with_var("HOME", "/nonexistent/home")
}

/// An input holds two texts, with a form feed between them.
fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    input.iter().position(|&byte| byte == 0x0c).map_or((input, b""), |at| (&input[..at], &input[at + 1..]))
}

/// A patch, then a file to apply it to. The patch also serves as an edit's old text.
fn patch(input: &[u8]) {
    let (text, file) = halves(input);
    for section in patch::parse(text).into_iter().flatten() {
        let _ =
            patch::apply(file, &section.hunks, &mut Default::default()).map(|new| diff::unified("a", file, "b", &new));
    }
    let _ = splice::apply(file, &[Edit::new(text, "a\n b")], &mut Default::default());
}

/// A dotenv file, then a value. Setting it twice must equal setting it once.
fn dotenv(input: &[u8]) {
    let (file, value) = halves(input);
    for dialect in [Dialect::Dotenv, Dialect::Shell] {
        let set = |file: &[u8]| dotenv::set(file, "K", &String::from_utf8_lossy(value), dialect).ok();
        let _ = (dotenv::unset(file, "K", dialect), dotenv::keys(file, dialect));
        if let Some(once) = set(file) {
            assert_eq!(set(&once), Some(once));
        }
    }
}

/// A dotenv file, then a text. The cuts in a stream must not matter, and the lines must keep their numbers.
fn masker(input: &[u8]) {
    let (file, text) = halves(input);
    let mut known = Known::default();
    for (key, value) in [Dialect::Dotenv, Dialect::Shell].iter().flat_map(|&dialect| dotenv::values(file, dialect)) {
        known.add_hidden(&key, &value);
    }
    let masker = Masker::new(&known);
    // The file goes through as well, since it surely holds the values.
    let text = [text, file].concat();
    let whole = masker.mask(&text, Layout::SameLines);
    for size in [1, 2 + input.len() % 31] {
        let (mut stream, mut out) = (Stream::new(Layout::SameLines), Vec::new());
        for piece in text.chunks(size) {
            stream.push(&masker, piece, &mut out);
        }
        stream.finish(&masker, &mut out);
        assert_eq!(out.escape_ascii().to_string(), whole.escape_ascii().to_string());
    }
    let lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
    assert_eq!(lines(&whole), lines(&text));
    masker.mask_command(&String::from_utf8_lossy(&text));
}

/// A file's old content, then its new. Decoding and encoding must lose nothing.
fn content(input: &[u8]) {
    let (old, new) = halves(input);
    for path in ["a.json", "a.toml", "a.yaml", "a.ipynb", "a.docx", ".env"].map(std::path::Path::new) {
        let _ = (harm::to_document(path, old, new), harm::by_addition(path, old, new, || Some(old.to_vec())));
        crate::transform::review(path, old, new).for_each(drop);
    }
    harm::own_mask_hides_value(old, new);
    let side = |content: &[u8]| Side { name: new.to_vec(), mode: GitMode::File, content: content.to_vec() };
    assert_eq!(git_patch::section(Some(&side(old)), Some(&side(new))).text.is_empty(), old == new);
    if let Ok(same) = encoding::change_text(old, |text| Ok(text.to_vec())) {
        assert_eq!(same, old);
    }
}

/// A folder's listing, as a damaged journal might hold it. What can be read must survive being written again.
fn listing(input: &[u8]) {
    let owned = |listing: &Listing| listing.entries().map(|entry| entry.to_owned()).collect::<Vec<_>>();
    let stored = Listing(input.into());
    assert_eq!(owned(&Listing::new(stored.stamp(), &owned(&stored))), owned(&stored));
}

/// Hermes' settings, then a value. An edit that succeeds must have set it.
fn yaml(input: &[u8]) {
    use crate::settings::yaml::{edited, lookup, parse};
    let (text, value) = halves(input);
    let (text, value) = (String::from_utf8_lossy(text), String::from_utf8_lossy(value).into());
    let _ = edited(&text, "approvals.mode", None);
    if let Ok(new) = edited(&text, "approvals.mode", Some(&value)) {
        assert_eq!(lookup(&parse(&new).expect("an edit leaves YAML"), "approvals.mode"), Some(&value));
    }
}

fn project_policy(text: &[u8]) -> Source {
    let origin = Origin::Project("/nonexistent/project/protected-paths.toml".into());
    Source::new(origin, String::from_utf8_lossy(text).into_owned())
}

/// A policy file, then a path.
fn policy(input: &[u8]) {
    let (text, path) = halves(input);
    only_adds_denials(project_policy(text), path);
}

/// An ignore file that a rule takes its patterns from, then a path.
fn ignore(input: &[u8]) {
    let (text, path) = halves(input);
    let mut source = project_policy(b"[[rule]]\nid = 'a'\npaths_from = '.aiignore'\ndeny = ['read']\nreason = 'a'");
    source.ignore_files.push(IgnoreFile {
        name: ".aiignore".to_owned(),
        path: "/nonexistent/project/.aiignore".into(),
        text: String::from_utf8_lossy(text).into_owned(),
    });
    only_adds_denials(source, path);
}

/// No file can lift a built-in denial.
fn only_adds_denials(source: Source, path: &[u8]) {
    let anchors = Anchors { homes: nowhere().homes(), hermes_homes: nowhere().hermes_homes(), ..Anchors::default() };
    if let Ok(policy) = Draft::new(vec![source]).compile(&anchors) {
        let _ = policy.denial_of(&nowhere().absolute(&crate::sys::path_from_bytes(path)), false, Access::Read);
        assert!(policy.denial_of("/nonexistent/project/.env".as_ref(), false, Access::Read).is_some());
    }
}

/// A command, which is judged and never run.
fn command(input: &[u8]) {
    static APPROVALS: LazyLock<Approvals> = LazyLock::new(|| {
        Approvals::new(&Guard::builder().environment(nowhere()).build().expect("there is no policy file"))
            .backend("ssh")
    });
    assert!(APPROVALS.test(&String::from_utf8_lossy(input)).is_ok());
}

/// A line for PowerShell, and the same for cmd.
fn windows(input: &[u8]) {
    for [shell, option] in [["pwsh", "-Command"], ["cmd", "/c"]] {
        let words = [shell, option, &String::from_utf8_lossy(input)].map(str::to_owned);
        command(crate::text::shell_words(&words).as_bytes());
    }
}

/// Git's configuration. Line ends and a BOM must not matter.
fn git_config(input: &[u8]) {
    let text = String::from_utf8_lossy(input).replace(['\r', '\u{feff}'], "");
    let as_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let [plain, other] = [&text, &as_on_windows].map(|text| crate::resolve::git_values(text, &["[include"], "path"));
    assert_eq!(plain, other);
}

/// An agent's settings. Adding the hooks and taking them out again must leave every other setting as it was.
fn hook_settings(input: &[u8]) {
    use crate::agents::hook_settings::{parse_value, with_hooks, without_hooks};
    let others = |text: &str| {
        let mut settings = parse_value(text).expect("an edit leaves JSON").as_object().cloned().unwrap_or_default();
        settings.remove("hooks");
        settings
    };
    let text = String::from_utf8_lossy(input);
    let setup = Setup { command: vec!["/bin/saferoot".to_owned()], options: Options::default() };
    for protocol in AGENTS.iter().map(|agent| agent.protocol()).take(3) {
        if let Ok(installed) = with_hooks(protocol, &text, &setup, &[]) {
            let removed = without_hooks(protocol, &installed, setup.program(), &[]).expect("an edit leaves JSON");
            assert_eq!(others(&removed), others(&text));
        }
    }
}

/// The record of trusted policies, or that of added roots.
fn records(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let _ = (crate::resolve::parse_trust_record(Some(&text)), crate::resolve::added_roots::parse(Some(&text)));
}

/// A file such as `.npmrc`, masked with the values that are learnt from it. Its lines must keep their numbers.
fn secret_file(input: &[u8]) {
    let mut known = Known::default();
    for (key, value) in crate::secrets::secret_assignments(input) {
        known.add(&key, &value);
    }
    let lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
    assert_eq!(lines(&Masker::new(&known).mask(input, Layout::SameLines)), lines(input));
}

/// A file URI. An absolute path that it gives must survive being written as one again.
fn uri(input: &[u8]) {
    use crate::tools::file_uri;
    if let Some(path) = file_uri::to_path(&String::from_utf8_lossy(input)).filter(|path| path.is_absolute()) {
        assert_eq!(file_uri::to_path(&file_uri::of(&path)), Some(path));
    }
}

/// A hook's payload. Nothing is writable, and the answer must be one that the agent understands.
fn payload(input: &[u8]) {
    let builder =
        Guard::builder().environment(nowhere()).limit("none", Access::Write, []).limit("none", Access::Read, []);
    for &agent in AGENTS {
        let reply =
            dispatch::respond(agent, known::answer, &builder, Ok(nowhere()), Options::default(), Ok(input.to_vec()));
        assert!(reply.exit == 0 || reply.stdout.is_some());
        assert!(reply.stderr.is_none_or(|reason| !reason.contains("an internal error")));
    }
}

#[test]
fn seeds_and_findings_replay() {
    for (name, target) in TARGETS {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz-inputs").join(name);
        let inputs: Vec<_> =
            folder.read_dir().unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect();
        assert!(!inputs.is_empty());
        for input in &inputs {
            target(input);
        }
    }
}
