//! Masked output beside a plain pipe, and a hook that masks beside one that has nothing to mask.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{BINARY, Bench, compare, is_wanted, succeed};

/// Twenty-four letters and digits, the same on every run.
fn value(number: u64) -> String {
    let alphabet = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let next =
        |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    let states = std::iter::successors(Some(number), next).skip(2).take(24);
    states.map(|state| char::from(alphabet[(state >> 33) as usize % alphabet.len()])).collect()
}

fn write_dotenv(bench: &Bench) {
    let lines: String = (0..50).map(|number| format!("TOKEN_{number}={}\n", value(number))).collect();
    fs::write(bench.project.join(".env"), lines).unwrap();
}

pub(super) fn output(bench: &Bench) {
    let name = "200 MB through `run --mask`, 50 values";
    if !is_wanted(name) {
        return;
    }
    write_dotenv(bench);
    // Real text, with a value every 20 KB or so.
    let text = [include_str!("main.rs"), include_str!("../../docs/secrets.md"), &value(7)].concat();
    fs::write(bench.home.join("log"), text.repeat(200_000_000 / text.len())).unwrap();
    bench.shell("sync; sleep 2");
    let masked = format!("{BINARY} run --mask --confine=none -- cat ~/log | cat");
    compare(name, "`cat` into a pipe", (15, 1), || bench.shell(&masked), || bench.shell("cat ~/log | cat"));
    let log = bench.home.join("log");
    let peak = bench.peak_memory(&["run", "--mask", "--confine=none", "--", "cat", log.to_str().unwrap()]);
    println!("| The same, peak memory: {peak:.0} MB | | | | |");
}

pub(super) fn hooks(bench: &Bench) {
    for files in [0, 500, 5000] {
        let name = format!("hook that masks 4 KB, 50 values, {files} more files");
        if !is_wanted(&name) {
            continue;
        }
        write_dotenv(bench);
        bench.plant(files);
        let call = |event: &str| {
            let payload = serde_json::json!({
                "hook_event_name": event,
                "tool_name": "Read",
                "tool_input": {"file_path": "a/b/c/file.txt"},
                "tool_response": {"file": {"content": format!("{}{}", &include_str!("main.rs")[..4000], value(7))}},
            });
            move || succeed(&mut bench.command(BINARY, &["hook", "claude-code"]), payload.to_string().as_bytes())
        };
        compare(&name, "hook that allows the read", (300, 1), call("PostToolUse"), call("PreToolUse"));
    }
}

/// Passes every file of every dependency through the masker, and lists those that it changes.
pub(super) fn false_hits(bench: &Bench) {
    if !is_wanted("false hits") {
        return;
    }
    write_dotenv(bench);
    let metadata = Command::new(env!("CARGO")).args(["metadata", "--locked", "--format-version=1"]).output().unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter().filter(|package| package["source"].is_string());
    let mut pending: Vec<PathBuf> =
        packages.map(|package| Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("")).collect();
    let (guard, crates, mut files, mut bytes, mut changed) = (bench.guard(false), pending.len(), 0, 0, 0);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        let masked = guard.mask(&text);
        (files, bytes) = (files + 1, bytes + text.len());
        if masked != text {
            changed += 1;
            eprintln!("{}: {} masks", path.display(), masked.matches("[masked:").count());
        }
    }
    println!("| Files changed by the masker: {changed} of {files} ({} MB, {crates} crates) | | | | |", bytes >> 20);
}
