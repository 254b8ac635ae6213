//! The manual tells the truth: its links lead somewhere, its commands run, and the README's exchange is real.

use std::path::{Path, PathBuf};

use regex_lite::Regex;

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

#[test]
fn every_command_that_a_page_shows_is_understood() {
    let shown = Regex::new(r"(?m)^(?:\$ )?(saferoot [a-z-].*)$").unwrap();
    let block = Regex::new(r"(?s)```(?:sh|console)\n(.*?)```").unwrap();
    for (page, text) in pages() {
        let world = installed(World::new(&["~/project/"]));
        for command in block.captures_iter(&text).flat_map(|block| shown.captures_iter(block.get(1).unwrap().as_str()))
        {
            // The examples' own programs are not the subject.
            let command =
                command[1].split_once(" -- ").map_or(command[1].to_owned(), |(own, _)| format!("{own} -- true"));
            let ran = world.shell(&command);
            assert!(ran.code <= 3 && !ran.stderr.contains("try '--help'"), "{page:?}: {command}: {ran:?}");
        }
    }
}

#[test]
fn the_readmes_exchange_is_real() {
    let Some((_, readme)) = pages().pop() else { return };
    if confinable(&[]).is_none() {
        return;
    }
    let start = r#"start.sh: . ./.env; echo "connecting with $API_TOKEN""#;
    let world = installed(World::new(&[".env: API_TOKEN=t9Kq2mXw7Rb4Zc1v\n", "notes.txt: keep\n", start]));
    let exchange = readme.split("```console\n").nth(1).unwrap().split("```").next().unwrap();
    let replay = |command: &str| format!("$ {command}\n{}", world.shell(&format!("{command} 2>&1")).stdout);
    let replayed: String = exchange.lines().filter_map(|line| line.strip_prefix("$ ")).map(replay).collect();
    assert_eq!(replayed.replace(&world.expand("{base}/project"), "/home/sam/app"), exchange);
}
