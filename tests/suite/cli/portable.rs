//! The promises that need the system's help, tested with nothing that only one system has.

use rstest::rstest;

use crate::support::{World, binary};

const TOKEN: &str = "tok-4f9a1c77e2b05d38";

/// The arguments of `run` for one line of the system's own shell.
pub fn run_line<'a>(windows: &'a str, unix: &'a str) -> Vec<&'a str> {
    let shell = if cfg!(windows) { vec!["--", "cmd", "/c", windows] } else { vec!["--confine", "none", "--", unix] };
    [vec!["run", "--mask"], shell].concat()
}

#[test]
fn every_verb_lands_with_no_warning_and_is_undone() {
    let world = World::new(&["a.txt: one\n", "d/e/f: x"]).with_var("SAFEROOT_SESSION", "s");
    let before = world.snapshot();
    let verbs: [&[&str]; 7] = [
        &["write", "new/b.txt"],
        &["write", "a.txt"],
        &["edit", "a.txt", "--old", "two", "--new", "three"],
        &["cp", "d", "copy"],
        &["mv", "a.txt", "d/a.txt"],
        &["mv", "d", "moved"],
        &["rm", "-r", "moved"],
    ];
    for verb in verbs {
        let ran = world.pipe("two\n", verb);
        assert!(!ran.expect(0, "VERIFIED").stdout.contains("not "), "{ran:?}");
    }
    world.run(&["undo", "--all"]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), before);
}

#[test]
fn sixty_parallel_edits_all_land() {
    let lines = |word: &str| (0..60).map(|number| format!("{word} {number}.\n")).collect::<String>();
    let world = World::new(&[&format!("a.txt: {}", lines("old"))]);
    let edit = |number: usize| {
        let (old, new) = (format!("old {number}."), format!("new {number}."));
        world.run(&["edit", "a.txt", "--old", &old, "--new", &new]).expect(0, "VERIFIED");
    };
    std::thread::scope(|scope| {
        for first in 0..6 {
            scope.spawn(move || (first..60).step_by(6).for_each(edit));
        }
    });
    assert_eq!(world.read("a.txt"), lines("new"));
}

#[test]
fn a_command_has_a_checkpoint() {
    let world = World::new(&["a.txt: one", "d/b.txt: two"]);
    let before = world.snapshot();
    let ran =
        world.run(&run_line(r"echo 1>a.txt & del d\b.txt & echo new>c.txt", "echo >a.txt; rm d/b.txt; echo >c.txt"));
    ran.expect(0, "b.txt");
    assert_eq!(ran.stderr.contains("the kernel confines nothing"), !cfg!(target_os = "linux"));
    assert!(world.exists("c.txt") && !world.exists("d/b.txt"));
    world.run(&["undo"]).expect(0, "VERIFIED");
    assert_eq!(world.snapshot(), before);
}

#[test]
fn a_command_is_approved_and_its_output_masked() {
    let world = World::new(&[&format!(".env: API_TOKEN={TOKEN}"), &format!("leak.txt: it is {TOKEN}")]);
    let ran = world.run(&run_line("type leak.txt", "cat leak.txt"));
    assert!(!ran.expect(0, "API_TOKEN").stdout.contains(TOKEN));
    world.run(&run_line("type .env", "cat .env")).expect(3, "protected");
    world.run(&["run", "--confine", "none", "--", binary(), "read", "missing"]).expect(1, "no such file");
}

#[rstest]
#[case("--read", "~/AppData/Roaming/gnupg/private-keys-v1.d/a.key")]
#[case("--read", "~/AppData/Roaming/postgresql/pgpass.conf")]
#[case("--read", "~/AppData/Local/Microsoft/Credentials/A1")]
#[case("--read", "~/Library/Keychains/login.keychain-db")]
#[case("--read", "/Library/Keychains/System.keychain")]
#[case("--write", "~/OneDrive/Documents/WindowsPowerShell/profile.ps1")]
#[case("--write", "~/.config/powershell/profile.ps1")]
#[case("--write", "~/AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup/a.bat")]
#[case("--write", "/ProgramData/ssh/administrators_authorized_keys")]
#[case("--write", "/Windows/System32/drivers/etc/hosts")]
fn credentials_and_start_up_files_are_protected_where_each_system_keeps_them(#[case] access: &str, #[case] path: &str) {
    World::new(&[]).run(&["check", access, path]).expect(3, "protected");
}
