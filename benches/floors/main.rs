//! Times each operation beside the bare call that it guards, in turns, and prints the ratio of the
//! medians. `cargo bench -- WORD` runs the rows whose name holds the word.

#![allow(clippy::disallowed_methods, reason = "the bare calls are the measure")]

mod history;
mod masking;

use std::fs::{self, File};
use std::hint::black_box;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use saferoot::{Access, Approvals, Edit, Environment, Guard, Search};

const BINARY: &str = env!("CARGO_BIN_EXE_saferoot");

struct Bench {
    _folder: tempfile::TempDir,
    home: PathBuf,
    project: PathBuf,
    /// Eight components deep.
    file: PathBuf,
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn is_wanted(name: &str) -> bool {
    std::env::args().skip(1).find(|word| !word.starts_with('-')).is_none_or(|word| name.contains(&word))
}

/// `batch` calls are timed together where one is too short for the clock.
fn compare(
    name: &str,
    floor_name: &str,
    (rounds, batch): (usize, u32),
    mut ours: impl FnMut(),
    mut floor: impl FnMut(),
) {
    if !is_wanted(name) {
        return;
    }
    let time = |work: &mut dyn FnMut()| {
        let start = Instant::now();
        for _ in 0..batch {
            work();
        }
        start.elapsed() / batch
    };
    let (our_times, floor_times) = (0..rounds).map(|_| (time(&mut ours), time(&mut floor))).unzip();
    print_row(name, median(our_times), floor_name, median(floor_times));
}

fn print_row(name: &str, ours: f64, floor_name: &str, floor: f64) {
    println!("| {name} | {ours:.1} | {floor_name} | {floor:.1} | {:.2} |", ours / floor);
}

fn durable_write(path: &Path, bytes: &[u8]) {
    let temp = path.with_extension("tmp");
    let mut file = File::create(&temp).unwrap();
    file.write_all(bytes).and_then(|()| file.sync_all()).unwrap();
    fs::rename(&temp, path).unwrap();
    File::open(path.parent().unwrap()).and_then(|folder| folder.sync_all()).unwrap();
}

fn succeed(command: &mut Command, input: &[u8]) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    assert!(child.wait().unwrap().success(), "{command:?}");
}

impl Bench {
    fn new() -> Self {
        // /tmp is often in memory, where a sync costs nothing.
        let folder = tempfile::tempdir_in("/var/tmp").unwrap();
        let (home, project) = (folder.path().join("home"), folder.path().join("project"));
        let file = project.join("a/b/c/file.txt");
        for secret in [
            home.join(".ssh/id_ed25519"),
            home.join(".aws/credentials"),
            project.join(".env"),
            project.join(".git/config"),
            file.clone(),
        ] {
            fs::create_dir_all(secret.parent().unwrap()).and_then(|()| fs::write(&secret, [b'x'; 4096])).unwrap();
        }
        Self { _folder: folder, home, project, file }
    }

    fn guard(&self, has_journal: bool) -> Guard {
        let builder = Guard::builder()
            .environment(Environment::new(&self.project).with_var("HOME", &self.home))
            .root(&self.project);
        if has_journal { builder.journal().session("bench") } else { builder }.build().unwrap()
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.project).env_clear().env("PATH", "/usr/bin:/bin");
        command.env("HOME", &self.home).env("HERMES_WRITE_SAFE_ROOT", &self.project);
        command
    }

    fn files(&self) {
        let (guard, file, bare) = (self.guard(false), &self.file, self.file.with_file_name("bare.txt"));
        let verdict = || assert!(guard.check(file, Access::Write).is_allowed());
        compare("verdict", "`fs::canonicalize`", (2000, 20), verdict, || _ = black_box(fs::canonicalize(file)));
        compare(
            "4 KB read",
            "`fs::read`",
            (2000, 20),
            || _ = black_box(guard.read(file).unwrap()),
            || _ = black_box(fs::read(file)),
        );

        let content = [&b"<0>\n"[..], &[b'x'; 4092]].concat();
        let write = |name: &str, guard: &Guard| {
            compare(
                name,
                "durable write",
                (600, 1),
                || assert!(guard.write(file, &content).is_verified()),
                || durable_write(&bare, &content),
            );
        };
        write("verified 4 KB write", &guard);
        let journalled = self.guard(true);
        write("journalled 4 KB write", &journalled);
        fs::write(file, &content).unwrap();
        let (tools, careful) = (journalled.tools(), journalled.masking().careful());
        let arguments = serde_json::json!({"path": file, "content": String::from_utf8_lossy(&content)}).to_string();
        let call = |name| assert!(!tools.call(name, &arguments).is_error);
        let verb = || assert!(careful.write(file, &content).is_verified());
        compare("tool set: 4 KB write", "its verb", (600, 1), || call("write_file"), verb);
        fs::write(file, &include_bytes!("main.rs")[..4096]).unwrap();
        let arguments = serde_json::json!({"path": file}).to_string();
        let call = || assert!(!tools.call("read_text_file", &arguments).is_error);
        compare("tool set: 4 KB read", "its verb", (600, 5), call, || _ = black_box(careful.read_text_with_hash(file)));
        fs::write(file, &content).unwrap();
        compare("journalled 4 KB edit", "durable write", (600, 1), toggler(&journalled, file), || {
            durable_write(&bare, &content)
        });
        if is_wanted("journalled 4 KB write, 100,000 rows") {
            for _ in 0..100_000 {
                assert!(journalled.read(".env").is_err());
            }
            write("journalled 4 KB write, 100,000 rows", &journalled);
        }

        let [large, small] = [400_000, 40_000].map(|lines| {
            let path = self.project.join(format!("{lines}.txt"));
            fs::write(&path, "a line of twenty-five B.\n".repeat(lines) + "<0>\n").map(|()| path).unwrap()
        });
        compare("edit of 10 MB", "edit of 1 MB", (20, 1), toggler(&guard, &large), toggler(&guard, &small));
    }

    fn processes(&self) {
        let floor = || succeed(&mut self.command("/bin/true", &[]), b"");
        let process = |arguments: &'static [&str], input: &'static str| {
            move || succeed(&mut self.command(BINARY, arguments), input.as_bytes())
        };
        let read =
            r#"{"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": "a/b/c/file.txt"}}"#;
        compare("`check` process", "`/bin/true`", (500, 1), process(&["check", "a/b/c/file.txt"], ""), floor);
        compare(
            "hook process, allowing a read",
            "`/bin/true`",
            (500, 1),
            process(&["hook", "claude-code"], read),
            floor,
        );
        compare("`run -- true`", "`/bin/true`", (200, 1), process(&["run", "--", "true"], ""), floor);

        let plan = self.command(BINARY, &["run", "--explain", "--json"]).output().unwrap().stdout;
        let plan: serde_json::Value = serde_json::from_slice(&plan).unwrap();
        let paths =
            |key: &str| plan[key].as_array().unwrap().iter().map(|path| path.as_str().unwrap()).collect::<Vec<_>>();
        let mut masks =
            vec!["--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp"];
        masks.extend(paths("writable").into_iter().chain(paths("pinned")).flat_map(|path| ["--bind", path, path]));
        masks.extend(paths("read_only").into_iter().flat_map(|path| ["--ro-bind", path, path]));
        masks.extend(paths("hidden").into_iter().flat_map(|path| {
            if Path::new(path).is_dir() { vec!["--tmpfs", path] } else { vec!["--ro-bind", "/dev/null", path] }
        }));
        if self.command("bwrap", &["--version"]).output().is_ok() {
            compare(
                "`run -- true`",
                "bubblewrap, same paths hidden",
                (200, 1),
                process(&["run", "--", "true"], ""),
                || succeed(self.command("bwrap", &masks).arg("true"), b""),
            );
        }
    }

    fn search(&self) {
        if !is_wanted("search") || self.command("rg", &["--version"]).output().is_err() {
            return;
        }
        for number in 0..5000 {
            let path = self.project.join(format!("tree/{}/{number}.txt", number / 50));
            let text = "an ordinary line of some forty bytes, so\n".repeat(200)
                + if number % 100 == 0 { "needle\n" } else { "" };
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        assert_eq!(self.guard(false).search("tree", &Search::text("needle")).unwrap().matches.len(), 50);
        let ours = || succeed(&mut self.command(BINARY, &["search", "needle", "tree"]), b"");
        compare("search process, 5,000 files", "`rg -n`", (60, 1), ours, || {
            succeed(&mut self.command("rg", &["-n", "needle", "tree"]), b"")
        });
    }

    fn commands(&self) {
        let approvals = Approvals::new(&self.guard(false));
        let judge = |command: String| {
            let approvals = &approvals;
            move || assert_eq!(approvals.test(&command).unwrap().exit_code, 0)
        };
        let heredoc = |lines: usize| {
            format!(
                "cat > notes.md <<EOF\n{}EOF",
                "Fifty bytes of prose (with a $name) and \"quotes\".\n".repeat(lines)
            )
        };
        compare("command with a 100 KB heredoc", "10 KB heredoc", (100, 1), judge(heredoc(2000)), judge(heredoc(200)));
        let chain = |links: usize| "git status --short && ".repeat(links) + "true";
        compare("command, 100 KB `&&` chain", "10 KB chain", (20, 1), judge(chain(4500)), judge(chain(450)));
    }
}

/// Edits `<0>` to `<1>`, and back the next time.
fn toggler<'a>(guard: &'a Guard, path: &'a Path) -> impl FnMut() + 'a {
    let mut texts = ["<0>", "<1>"];
    move || {
        assert!(guard.edit(path, &[Edit::new(texts[0], texts[1])]).is_verified());
        texts.reverse();
    }
}

fn main() {
    println!("| Work | µs | Beside | µs | Ratio |\n|---|--:|---|--:|--:|");
    for rows in [
        Bench::files,
        Bench::processes,
        Bench::search,
        Bench::commands,
        history::checkpoints,
        history::loose_objects,
        history::large_delete,
        history::long_log,
        masking::output,
        masking::hooks,
        masking::false_hits,
    ] {
        rows(&Bench::new());
    }
}
