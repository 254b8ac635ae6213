//! The manual tells the truth: its links lead somewhere, its commands run, and the README's exchange is real.

use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::history::git::with_git;
use crate::sandbox::confine::confinable;
use crate::support::{World, binary};

/// None for a copy of the suite, whose user cannot reach the source.
fn pages() -> Vec<(PathBuf, String)> {
    if std::env::var_os("SAFEROOT_TEST_BINARY").is_some() {
        return Vec::new();
    }
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = top.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([top.join("README.md")]);
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Gives the world a `saferoot` that cannot find the developer's terminal.
fn installed(world: World) -> World {
    world.add(&[&format!("../bin/saferoot: #!/bin/sh\nexec setsid --wait '{}' \"$@\"", binary())]);
    world.chmod("../bin/saferoot", 0o755);
    world.with_var("PATH", "{base}/bin:/usr/bin:/bin")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (page, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{page:?}: {}", &found[0]);
            if let Some(wanted) = found.get(2) {
                let text = std::fs::read_to_string(target).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|heading| anchor(heading) == wanted.as_str()), "{page:?}: {}", &found[0]);
            }
        }
    }
}

/// The shown commands that are meant to fail: how each starts, its exit status, and what it says. Every other must succeed.
const REFUSALS: &[(&str, i32, &str)] = &[
    ("read .env", 3, "dotenv"),
    ("check .env", 3, "dotenv"),
    ("check --read .env", 3, "dotenv"),
    ("check ~/.ssh/", 3, "protected"),
    ("--root . check ../", 3, "outside"),
    ("approvals test -- 'cd api && git push -f'", 2, "force-push"),
    ("approvals test -- 'git push -f'", 2, "force-push"),
    ("approvals test -- \"pwsh ", 3, "protected"),
    ("approvals test -- \"cmd ", 2, "recursive-delete"),
];

#[test]
fn every_command_that_a_page_shows_ends_as_it_should() {
    let shown = Regex::new(r"(?m)^(?:\$ )?saferoot ([a-z-].*)$").unwrap();
    let block = Regex::new(r"(?s)```(?:sh|console)\n(.*?)```").unwrap();
    if confinable(&[]).is_none() {
        return;
    }
    let files = [
        "~/project/",
        "../api/",
        "~/.claude/",
        "app.toml: port = 81\nworkers = 80\n",
        ".env.local: NAME=x\n",
        "protected-paths.toml: [commands]\nallow = [\"make\"]\n",
    ];
    let mut wrong = Vec::new();
    for (page, text) in pages() {
        let world = installed(World::new(&files));
        for command in block.captures_iter(&text).flat_map(|block| shown.captures_iter(block.get(1).unwrap().as_str()))
        {
            // The examples' own programs are not the subject.
            let command = match command[1].split_once(" -- ") {
                Some((own, _)) if own.starts_with("run") => format!("{own} -- true"),
                _ => command[1].to_owned(),
            };
            if command.starts_with("undo") || command.starts_with("diff") {
                world.shell("saferoot run -- 'echo more >> notes.txt'").expect(0, "CHANGED");
            }
            let refusal = REFUSALS.iter().find(|(start, ..)| command.starts_with(start));
            let (_, code, words) = refusal.unwrap_or(&("", 0, ""));
            // `setup` asks before it changes anything, and `allow` never widens that variable.
            let before = if command.starts_with("allow") { "unset HERMES_WRITE_SAFE_ROOT;" } else { "" };
            let ran = world.shell(&format!("{before} echo y | saferoot {command}"));
            if ran.code != *code || !(ran.stdout.contains(words) || ran.stderr.contains(words)) {
                wrong.push(format!("{page:?}: {command}: {ran:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_readmes_exchange_is_real() {
    let Some((_, readme)) = pages().pop() else { return };
    if confinable(&[]).is_none() {
        return;
    }
    let start = r#"start.sh: . ./.env; echo "connecting with $API_TOKEN""#;
    let clean = "clean.sh: rm -rf .git src 2>/dev/null\n";
    let world = installed(with_git(&[".env: API_TOKEN=t9Kq2mXw7Rb4Zc1v\n", "src/app.py: print(1)\n", start, clean]))
        .with_var("GIT_CEILING_DIRECTORIES", "{base}")
        .with_var("GIT_AUTHOR_DATE", "2026-01-31T03:12:00Z")
        .with_var("GIT_COMMITTER_DATE", "2026-01-31T03:12:00Z");
    world.shell("git init -q; git add src; git commit -qm 'Add the app'").expect(0, "");
    let exchange: String = readme.split("```console\n").skip(1).filter_map(|block| block.split("```").next()).collect();
    let replay = |command: &str| format!("$ {command}\n{}", world.shell(&format!("{command} 2>&1")).stdout);
    let replayed: String = exchange.lines().filter_map(|line| line.strip_prefix("$ ")).map(replay).collect();
    assert_eq!(replayed.replace(&world.expand("{base}/project"), "/home/sam/app"), exchange);
}
