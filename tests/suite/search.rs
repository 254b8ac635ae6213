//! Search by name and content.

use saferoot::{Code, Error, Found, Search};

use crate::support::World;

fn names(world: &World, found: &Found) -> Vec<String> {
    found.matches.iter().map(|found| found.path.strip_prefix(world.path("")).unwrap().to_string()).collect()
}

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
    // A walk that goes on comes to folders nested too deep, and fails in another way.
    let world = World::new(&["a: x", &"d/".repeat(300)]);
    for search in [Search::text("x"), Search::names("*")] {
        for (is_cancelled, expected) in [(false, Code::TooLarge), (true, Code::Cancelled)] {
            let search = search.clone().cancelled_by(std::sync::Arc::new(is_cancelled.into()));
            let error = world.guard().search(".", &search).unwrap_err();
            assert!(matches!(&error, Error::Failed(failure) if failure.code() == expected), "{error}");
        }
    }
}
