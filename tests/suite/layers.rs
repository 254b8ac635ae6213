//! Imports point down, and form no circle at any level.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each line imports only from itself and the lines beneath it.
const LAYERS: &[&str] = &[
    "fuzzing cli",
    "mcp agents",
    "tools",
    "command",
    "sandbox",
    "approvals",
    "guard settings",
    "history",
    "commit",
    "journal",
    "change project",
    "resolve",
    "policy transform secrets",
    "environment run_lock sys receipt footer error decision progress text",
];
const FRONT_ENDS: [&str; 4] = ["cli", "mcp", "agents", "tools"];
const CLOSED_TO_FRONT_ENDS: [&str; 4] = ["commit", "journal", "change", "resolve"];

type Module = Vec<String>;

/// Each module's code, without its comments and unit tests.
fn sources(folder: &Path, module: &Module, found: &mut BTreeMap<Module, String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let inner = if name == "mod" { module.clone() } else { [&module[..], std::slice::from_ref(&name)].concat() };
        if path.is_dir() {
            sources(&path, &inner, found);
        } else if path.extension().is_some_and(|extension| extension == "rs")
            && !["lib", "main", "tests"].contains(&&*name)
        {
            let text = std::fs::read_to_string(path).unwrap();
            let code = text.split("mod tests {").next().unwrap().lines().filter(|line| !line.trim().starts_with("//"));
            found.insert(inner, code.collect::<Vec<_>>().join(" "));
        }
    }
}

/// Every path in `code` that starts with `crate::` or `super::`, made absolute.
fn imports(module: &Module, code: &str) -> Vec<Module> {
    let mut found = Vec::new();
    let paths = regex_lite::Regex::new(r"[^n] ?\b((?:crate|super)(?:::\w+)*::)(\w+|\{[^;]*\})").unwrap();
    for path in paths.captures_iter(code) {
        for last in path[2].split([',', '{', '}']).map(str::trim).filter(|last| !last.is_empty()) {
            let mut absolute = module.clone();
            for name in path[1].split("::").chain(last.split("::")).filter(|name| !name.is_empty()) {
                match name {
                    "crate" => absolute.clear(),
                    "super" => drop(absolute.pop()),
                    _ => absolute.push(name.to_owned()),
                }
            }
            found.push(absolute);
        }
    }
    found
}

#[test]
fn imports_point_down_and_form_no_circle() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    if std::env::var_os("SAFEROOT_TEST_BINARY").is_some() {
        // A copy of the suite, whose user cannot reach the source.
        return;
    }
    let mut modules = BTreeMap::new();
    sources(&top, &Vec::new(), &mut modules);
    let layer = |name: &str| LAYERS.iter().position(|layer| layer.split(' ').any(|listed| listed == name));
    let mut edges = BTreeSet::new();
    for (module, code) in &modules {
        let is_front_end = FRONT_ENDS.contains(&&*module[0]);
        assert!(!(is_front_end && code.contains(".resolver()")), "{module:?} reaches through the guard");
        for import in imports(module, code).into_iter().filter(|_| module[0] != "fuzzing") {
            assert!(modules.contains_key(&import[..1]), "{module:?} imports {import:?} by way of lib.rs");
            assert!(layer(&module[0]).unwrap() <= layer(&import[0]).unwrap(), "{module:?} imports {import:?}");
            assert!(!(is_front_end && CLOSED_TO_FRONT_ENDS.contains(&&*import[0])), "{module:?} imports {import:?}");
            // An import counts between the two sibling modules at which the paths part.
            if let Some(fork) = module.iter().zip(&import).position(|(ours, theirs)| ours != theirs)
                && modules.contains_key(&import[..=fork])
            {
                edges.insert((module[..=fork].join("::"), import[..=fork].join("::")));
            }
        }
    }
    assert!(edges.contains(&("history".to_owned(), "journal".to_owned())));
    // What is left once every dead end is taken away lies on a circle, or leads to one.
    while let Some(end) = edges.iter().find(|(_, to)| !edges.iter().any(|(from, _)| from == to)).cloned() {
        edges.remove(&end);
    }
    assert!(edges.is_empty(), "{edges:#?}");
}
