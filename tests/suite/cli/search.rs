//! Search by name and content.

use saferoot::{Code, Error, Found, Search};

use crate::support::World;

fn names(world: &World, found: &Found) -> Vec<String> {
    found
        .matches
        .iter()
        .map(|found| found.path.strip_prefix(world.path("")).unwrap().iter().collect::<Vec<_>>().join("/"))
        .collect()
}

#[cfg(unix)]
#[test]
fn protected_files_are_counted_and_not_shown() {
    let world = World::new(&[
        "a: hit",
        ".hidden: hit",
        ".env: hit",
        "s/.env.local: hit",
        "s/conf: hit",
        "s/.envrc -> conf",
        "s/h => s/.env.local",
        "l -> .env",
        ".ssh/id: hit",
        "p|",
        "binary: \0hit",
    ]);
    let found = world.guard().search(".", &Search::text("hit")).unwrap();
    assert_eq!((names(&world, &found), found.protected), (vec![".hidden".to_owned(), "a".to_owned()], 6));
}

#[test]
fn gitignore_applies_from_the_repository_down() {
    let world = World::new(&[
        ".git/x: hit",
        ".gitignore: \u{feff}*.log\r\nbuild/\r\n",
        "s/.gitignore: !keep.log\nlocal",
        "s/keep.log: hit",
        "s/a.log: hit",
        "s/build/b: hit",
        "s/local: hit",
        "t/local: hit",
    ]);
    let found = |path: &str, search: Search| names(&world, &world.guard().search(path, &search).unwrap());
    assert_eq!(found(".", Search::regex("^h.t$")), ["s/keep.log", "t/local"]);
    assert_eq!(found(".", Search::text("hit").glob("!*.log")), ["t/local"]);
    assert_eq!(found("s", Search::names("*.log")), ["s/keep.log"]);
    assert_eq!(
        found(".", Search::text("HIT").ignore_case(true).glob("s/*.log").include_ignored(true)),
        ["s/a.log", "s/keep.log"]
    );
}

#[test]
fn pages_cover_every_match_once_and_in_order() {
    let world = World::new(&[]);
    for file in 0..100 {
        world.add(&[&format!("{file:03}: hit\r\nmiss\r\nhit\r\n")]);
    }
    let (guard, mut next, mut seen) = (world.guard(), Some(0), Vec::new());
    while let Some(offset) = next {
        let page = guard.search(".", &Search::regex("t$").offset(offset).limit(30)).unwrap();
        seen.extend(
            page.matches.iter().map(|found| (found.path.file_name().unwrap().parse().unwrap(), found.line.unwrap())),
        );
        next = page.next_offset;
    }
    assert_eq!(seen, (0..100).flat_map(|file| [(file, 1), (file, 3)]).collect::<Vec<(u32, u64)>>());
}

#[test]
fn long_lines_are_cut_or_reported() {
    let world = World::new(&[
        &format!("a: {}hit{}", "x".repeat(9000), "y".repeat(9000)),
        &format!("b: {}", "x".repeat(9 << 20)),
    ]);
    let found = world.guard().search(".", &Search::text("hit")).unwrap();
    let text = found.matches[0].text.as_ref().unwrap();
    assert!(text.contains("hit") && text.len() < 600 && found.problems[0].contains("longer than 8 MB"), "{found:?}");
}

#[test]
fn bad_patterns_name_the_fault() {
    let world = World::new(&[]);
    world.run(&["search", "a("]).expect(1, "unclosed group");
    world.run(&["search", "--names", "a["]).expect(1, "unclosed character class");
}

#[test]
fn a_cancelled_search_stops() {
    let world = World::new(&["a: x"]);
    for search in [Search::text("x"), Search::names("*")] {
        let error = world.guard().search(".", &search.cancelled_by(std::sync::Arc::new(true.into()))).unwrap_err();
        assert!(matches!(&error, Error::Failed(failure) if failure.code() == Code::Cancelled), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn a_folder_too_deep_is_a_problem_for_search_and_fails_a_delete() {
    let world = World::new(&["z: x", &"d/".repeat(300)]);
    let found = world.guard().search(".", &Search::text("x")).unwrap();
    assert!(names(&world, &found) == ["z"] && found.problems[0].contains("nest deeper"), "{found:?}");
    world.run(&["rm", "-r", "d"]).expect(1, "nest deeper");
}

#[test]
fn ignore_files_are_read_as_git_and_ripgrep_read_them() {
    let world = World::new(&[".git/", "in/.git/", ".gitignore: *.js\n{a,b}\nkept", ".ignore: own\n!kept"]);
    world.add(&["~/.config/git/ignore: global", "~/other: chosen"]);
    for name in ["a", "{a,b}", "chosen", "global", "in/m.js", "in/own", "in/global", "kept", "m.js"] {
        world.add(&[&format!("{name}: hit")]);
    }
    let found = || names(&world, &world.guard().search(".", &Search::text("hit")).unwrap());
    assert_eq!(found(), ["a", "chosen", "in/m.js", "kept"]);
    world.add(&["~/.gitconfig: [core]\r\n\texcludesFile = ~/other # mine\r\n"]);
    assert_eq!(found(), ["a", "global", "in/global", "in/m.js", "kept"]);
}

#[test]
fn a_glob_chooses_as_in_ripgrep() {
    let world = World::new(&[".gitignore: *.log", "a.log: hit", "s/b.rs: hit", "s/t/c.rs: hit"]);
    let found = |path, glob| names(&world, &world.guard().search(path, &Search::text("hit").glob(glob)).unwrap());
    assert_eq!(found(".", "*.log"), ["a.log"]);
    for (path, glob) in [(".", "!t"), (".", "!t/"), (".", "/s/*.rs"), (".", "./s/*.rs"), ("s", "s/*.rs")] {
        assert_eq!(found(path, glob), ["s/b.rs"], "{glob}");
    }
}
