//! With masking on, no way out shows a known value, and no mask is written over one.

use rstest::rstest;
use saferoot::{Code, Edit, Guard, Search};
use serde_json::json;

use crate::support::{World, code, verified};

pub const VALUE: &str = "t9Kq2mXw7Rb4Zc1v";
pub const MASK: &str = "[masked:API_TOKEN]";

pub fn world_with_secret(entries: &[&str]) -> World {
    let world = World::new(&[&format!(".env.local: API_TOKEN={VALUE}\nPORT=3000\nMODE=development\nEMPTY=\n")]);
    world.add(&[&format!("ci.yml: token: {VALUE}\njobs: 1\n")]);
    world.add(entries);
    world
}

fn masking(world: &World) -> Guard {
    Guard::builder().environment(world.environment()).mask().build().unwrap()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[rstest]
#[case(".env", "\u{feff}export K=\"{}\" # note\r\n")]
#[case("a/b/c/prod.env", "A='open\nK={}\n")]
#[case(".envrc", "if true; then\n  export K='{}'\nfi\n")]
#[case(".env.old", "# K={}\r")]
#[case("~/.hermes/.env", "K={}")]
#[case("~/.hermes/profiles/work/.env", "K: {}")]
fn values_come_from_each_kind_of_file(#[case] name: &str, #[case] form: &str) {
    let world = World::new(&[&format!("{name}: {}", form.replace("{}", VALUE))]);
    assert_eq!(world.guard().mask(&format!("<{VALUE}>")), "<[masked:K]>");
}

#[test]
fn a_value_made_of_others_is_known_as_programs_get_it() {
    let world = World::new(&[".env: BASE=zK8q2Lm0\nFULL_TOKEN=pre-${BASE}-x9\n"]);
    assert_eq!(world.guard().mask("pre-zK8q2Lm0-x9"), "[masked:FULL_TOKEN]");
}

#[test]
fn an_edit_cannot_match_inside_a_masked_value() {
    let world = world_with_secret(&[]);
    let receipt = masking(&world).edit("ci.yml", &[Edit::new("1", "2").all()]);
    assert_eq!(code(&receipt), Some(Code::Masked), "{receipt}");
    _ = verified(masking(&world).edit("ci.yml", &[Edit::new("jobs: 1", "jobs: 2")]));
    assert_eq!(world.read("ci.yml"), format!("token: {VALUE}\njobs: 2\n"));
}

#[rstest]
#[case::repository(&[".git/", "api/.env: K={}"])]
#[case::no_repository(&[".env: K={}"])]
fn values_stay_known_after_a_cd(#[case] entries: &[&str]) {
    let world = World::new(&["web/src/"]);
    entries.iter().for_each(|entry| world.add(&[&entry.replace("{}", VALUE)]));
    let guard = Guard::builder().environment(saferoot::Environment::new(world.path("web/src"))).build().unwrap();
    assert_eq!(guard.mask(VALUE), "[masked:K]");
}

#[test]
fn variables_count_by_their_names_and_readable_files_not_at_all() {
    let world =
        World::new(&["notes.txt: A=a1B2c3D4e5F6"]).with_var("MY_TOKEN", VALUE).with_var("BUILD", "z9Y8x7W6v5U4");
    assert_eq!(
        world.guard().mask(&format!("{VALUE} z9Y8x7W6v5U4 a1B2c3D4e5F6")),
        "[masked:MY_TOKEN] z9Y8x7W6v5U4 a1B2c3D4e5F6"
    );
}

#[cfg(unix)]
#[rstest]
#[case(&format!(".env.example: API_TOKEN={VALUE}"), VALUE)]
#[case(".env.example -> .env.local", MASK)]
#[case(".env.example => .env.local", MASK)]
fn only_a_real_example_makes_a_value_public(#[case] example: &str, #[case] shown: &str) {
    assert_eq!(world_with_secret(&[example, ".env.fifo|"]).guard().mask(VALUE), shown);
}

#[test]
fn a_guard_follows_the_files_and_remembers_what_they_held() {
    let world = world_with_secret(&["sub/"]);
    let (guard, text) = (world.guard(), format!("{VALUE} a1B2c3D4e5F6 z9Y8x7W6v5U4"));
    assert_eq!(guard.mask(&text), format!("{MASK} a1B2c3D4e5F6 z9Y8x7W6v5U4"));
    world.add(&[".env.local: A=a1B2c3D4e5F6", "sub/new/.env: B=z9Y8x7W6v5U4"]);
    assert_eq!(guard.mask(&text), format!("{MASK} [masked:A] [masked:B]"));
}

#[test]
fn no_command_shows_a_piece_of_a_value() {
    let long_lines = [190, 250, 490, 4090].map(|width| format!("jobs{}{VALUE}\n", "x".repeat(width))).concat();
    let world = world_with_secret(&[&format!("long: {long_lines}"), "protected-paths.toml: [secrets]\nmask = true"]);
    std::fs::write(world.path("wide"), utf16(&format!("token: {VALUE}\r\njobs: 1\r\n"))).unwrap();
    for path in ["ci.yml", "wide", "long"] {
        let near_miss = format!("jobs{}!", "x".repeat(190));
        for (input, command) in [
            ("", vec!["read", path]),
            ("", vec!["read", path, "--limit", "3", "--json"]),
            ("", vec!["search", "token|jobs", path]),
            ("", vec!["edit", path, "--old", "jobs", "--new", "tasks", "--all", "--dry-run"]),
            ("", vec!["edit", path, "--old", if path == "long" { &near_miss } else { "token: t9Z" }, "--new", "x"]),
            (&format!("*** Update File: {path}\n-token: t9Z\n+x\n"), vec!["patch"]),
        ] {
            let ran = world.pipe(input, &command);
            let shown = (ran.stdout + &ran.stderr).replace('\0', "");
            assert!(!shown.is_empty() && !shown.contains(&VALUE[..4]), "{command:?}: {shown}");
        }
    }
    assert_eq!(world.run(&["search", "token: t9"]).stdout, "");
}

#[test]
fn masking_is_off_until_asked_for_and_no_policy_turns_it_off() {
    let world = world_with_secret(&["protected-paths.toml: [secrets]\nmask = false"]);
    assert_eq!(world.run(&["read", "ci.yml"]).stdout, world.read("ci.yml"));
    assert_eq!(world.run(&["read", "ci.yml", "--mask"]).stdout, format!("token: {MASK}\njobs: 1\n"));
    world.add(&["~/.config/saferoot/protected-paths.toml: [secrets]\nmask = true"]);
    world.run(&["read", "ci.yml"]).expect(0, MASK);
}

#[test]
fn lines_keep_their_numbers() {
    let world = World::new(&[".env: KEY_SECRET='one-1st\ntwo-2nd'", "a: one-1st\ntwo-2nd\nthree\n"]);
    let guard = masking(&world);
    assert_eq!(guard.read_to_string("a").unwrap(), "[masked:KEY_SECRET]\n\nthree\n");
    assert_eq!(std::io::read_to_string(guard.open("a").unwrap().from_line(2)).unwrap(), "\nthree\n");
    assert_eq!(guard.search(".", &Search::text("three")).unwrap().matches[0].line, Some(3));
}

#[test]
fn a_mask_is_not_written_over_its_value() {
    let world = world_with_secret(&["stale: token: k3Jd92mQx81LpZ\n"]);
    let guard = masking(&world);
    let (before, masked) = (world.snapshot(), guard.read_to_string("ci.yml").unwrap());
    let large = masked.clone() + &"\n".repeat(5 << 20);
    for receipt in [
        guard.write("ci.yml", &masked),
        guard.write("ci.yml", format!("moved: [{MASK}]")),
        guard.write("stale", &masked),
        guard.write_with("ci.yml", large.as_bytes(), &Default::default()),
        guard.edit("ci.yml", &[Edit::new(VALUE, MASK)]),
        guard.patch(format!("*** Delete File: ci.yml\n*** Add File: ci.yml\n+{MASK}\n")).remove(0),
    ] {
        assert_eq!(code(&receipt), Some(Code::Masked), "{receipt}");
    }
    assert!(guard.edit("ci.yml", &[Edit::new(MASK, "x")]).footer().contains("before or after it"));
    assert_eq!(world.snapshot(), before);

    let around =
        verified(guard.edit("ci.yml", &[Edit::new("token: ", "key: "), Edit::new("1\n", format!("2 # {MASK}\n"))]));
    assert!(around.diff().unwrap().contains(&format!("+key: {MASK}")));
    assert_eq!(world.read("ci.yml"), format!("key: {VALUE}\njobs: 2 # {MASK}\n"));
    let _ = verified(guard.write("ci.yml", "token: ${API_TOKEN}\n"));
}

#[test]
fn keys_are_listed_with_what_is_empty_and_missing() {
    let world = world_with_secret(&[".env.example: OTHER=", ".env.local.example: PORT=\nSTRIPE_KEY=\n"]);
    let listed = "API_TOKEN\nPORT\nMODE\nEMPTY  (empty)\nSTRIPE_KEY  (missing; .env.local.example has it)\n";
    assert_eq!(world.run(&["env", "keys", ".env.local"]).stdout, listed);
    let object = world.run(&["env", "keys", ".env.local", "--json"]).json();
    assert_eq!((&object["empty"], &object["missing"]), (&json!(["EMPTY"]), &json!(["STRIPE_KEY"])));
}

#[rstest]
#[case("A=\"open\nLEAK=1\n")]
#[case("A='one\nLEAK=1\n'\n")]
#[case("A=\"open\nB=\"x\nleak=1\"\n")]
#[case("A=-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nLEAK==\nLEA=\n-----END KEY-----\n")]
#[case("A=one\\\nLEAK=1\n")]
#[case("A=it's\nleak=1'\n")]
#[case("A=1\nleak t9Kq\nleak:pw@host/?a=1\nleak=x\n")]
#[case("A=1\rleakt9Kq2mXw7Rb4Zc1v=\rleakAbc=\0")]
#[case("A={\n\"leak\": 1,\nleak=2\n}")]
fn no_part_of_a_value_passes_for_a_key(#[case] content: &str) {
    let world = World::new(&[&format!(".env: FIRST=1\n{content}")]);
    let keys = world.guard().env_keys(".env").unwrap();
    assert!(
        keys.keys[0] == "FIRST" && !format!("{keys:?}{keys}").to_lowercase().replace("clear", "").contains("lea"),
        "{keys}"
    );
}

#[cfg(unix)]
#[rstest]
fn keys_of_other_protected_files_are_refused(
    #[values("~/.hermes/.env", ".env.link", ".env.hard", "private/.env")] name: &str,
) {
    let world = World::new(&["~/.hermes/.env: A=1", "~/.aws/credentials: A=1", "private/.env: A=1"]);
    world.add(&[".env.link -> {base}/home/.aws/credentials", ".env.hard => ~/.hermes/.env"]);
    world.add(&["protected-paths.toml: [[rule]]\nid = 'p'\npaths = ['private']\ndeny = ['read']\nreason = 'No.'"]);
    assert_eq!(world.run(&["env", "keys", name]).expect(3, "protected").stdout, "");
}

#[test]
fn a_value_can_be_generated_unseen() {
    let world = world_with_secret(&[]);
    let generate = |bytes: &str| world.run(&["env", "set", ".env.local", "NEW_KEY", "--generate", bytes]);
    let value = || world.read(".env.local").rsplit_once("NEW_KEY=").unwrap().1.trim().to_owned();
    generate("32").expect(0, "added");
    let first = value();
    let shown = generate("32").expect(0, "replaced").stdout.clone();
    assert!(first.len() == 64 && value() != first && !shown.contains(&value()[..8]));
    assert_eq!(world.guard().mask(&value()), "[masked:NEW_KEY]");
    generate("0").expect(1, "from 1 to 1024");
}

#[test]
fn the_journal_holds_no_value_even_without_masking() {
    let world = world_with_secret(&[]);
    let long = format!("echo {}{VALUE}", "x".repeat(1990));
    for command in [&format!("echo {VALUE}"), &format!("touch ../outside/{VALUE}"), &long] {
        world.run(&["run", "--confine=none", "--", command]);
    }
    world.run(&["read", &format!("~/.ssh/{VALUE}")]).expect(3, "");
    world.pipe(format!("*** Begin Patch\n{VALUE}\n*** End Patch"), &["patch"]).expect(1, "");
    world.pipe("x", &["env", "set", ".env.local", &format!("A {VALUE}")]).expect(1, "");
    let log = world.run(&["log", "--json"]);
    assert!(log.objects().len() == 6 && log.stdout.contains(MASK) && !log.stdout.contains(&VALUE[..4]), "{log:?}");
}

#[cfg(unix)]
#[rstest]
#[case::replaced("echo a1B2c3D4e5F6 | $SAFEROOT env set .env.local API_TOKEN")]
#[case::deleted("$SAFEROOT rm .env.local")]
#[case::by_a_command("echo 'rm .env.local' > ../job; setsid -w $SAFEROOT run --confine=none -- sh ../job")]
fn a_diff_masks_what_was_secret_earlier(#[case] forget: &str) {
    let world = world_with_secret(&[]);
    world.shell(forget).expect(0, "");
    world.run(&["edit", "ci.yml", "--old", "jobs", "--new", "tasks"]).expect(0, "");
    world.run(&["diff", "--mask"]).expect(0, &format!(" token: {MASK}\n-jobs: 1\n+tasks: 1\n"));
    world.run(&["diff"]).expect(0, VALUE);
}

#[test]
fn a_diff_says_when_only_a_value_changed() {
    let world = world_with_secret(&[".env: API_TOKEN=a1B2c3D4e5F6"]);
    world.run(&["edit", "ci.yml", "--old", VALUE, "--new", "a1B2c3D4e5F6"]).expect(0, "");
    world.run(&["diff", "--mask"]).expect(0, "only a masked value changed");
}
