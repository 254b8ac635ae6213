//! What only Windows has: files that other programs hold, drive letters and Git Bash.

use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;

use saferoot::CommandVerdict::{Allow, AskApproval, HardlineDeny, OutsideRoot, Protected};

use crate::approvals::verdicts::expect_all;
use crate::support::{World, available, verified};

const FILE_SHARE_READ: u32 = 1;

#[test]
fn a_write_waits_a_moment_for_a_program_that_holds_the_file() {
    let world = World::new(&["a.txt: old"]);
    let hold = || std::fs::File::options().read(true).share_mode(FILE_SHARE_READ).open(world.path("a.txt")).unwrap();
    let (guard, held) = (world.guard(), hold());
    assert!(guard.write("a.txt", "new").to_string().contains("another program may have it open"));
    assert_eq!(world.read("a.txt"), "old");
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| verified(guard.write("a.txt", "new")));
        std::thread::sleep(std::time::Duration::from_millis(300));
        drop(held);
        drop(writer.join().unwrap());
    });
    assert_eq!(world.snapshot().len(), 1);
}

#[test]
fn git_bash_spellings_name_the_same_places() {
    let world = World::new(&["src/a: x", "~/.aws/credentials: k", "../temp/"]).with_var("TEMP", "{base}/temp");
    let base = world.expand("{base}");
    let posix = format!("/{}{}", base[..1].to_lowercase(), &base[2..]);
    let expect = |verdict, table: &str| expect_all(&world, verdict, &table.replace("{posix}", &posix));
    expect(
        Allow,
        "make 2>/dev/null >/dev/stderr\necho a > {posix}/project/a\nrm -rf /tmp/build\ncd {posix}/project; touch a",
    );
    let protected = r"
        cat {posix}/home/.aws/credentials
        cat /cygdrive{posix}/home/.aws/cred*
        cd {posix}/home && cat .aws/credentials
        cat '{base}\HOME\.aws\credentials'
        cat ~/.aws/credentials
        pwsh -c 'gc ../home/*/credentials'
    ";
    expect(Protected, protected);
    expect(OutsideRoot, "touch {posix}/outside/a\ntouch /c/dev/null");
    expect(AskApproval, "cat ../home/AWS~1/credentials\nrm -r src");
    expect(HardlineDeny, "rm -rf /c\nrm -rf /c/Windows\nrsync -a --delete src/ ~/\nrm -rf {posix}/HOME\nrm -rf ~");
    world.run(&["read", &format!("{posix}/project/src/a")]).expect(0, "x");
}

#[test]
fn rules_and_roots_hold_under_a_second_drive_letter() {
    let world = World::new(&["~/.aws/credentials: k"]);
    // tests/platforms/run gives the temp folder the letter T, as `subst` would. The world may be under either name.
    let name = world.base.file_name().unwrap();
    let spellings = [Path::new("T:/").join(name), std::env::temp_dir().join(name)];
    if !available("a second drive letter", spellings.iter().all(|path| path.exists())) {
        return;
    }
    let second = spellings.iter().find(|path| **path != world.base).unwrap().display();
    world.run(&["read", &format!("{second}/home/.aws/credentials")]).expect(3, "cloud-credentials");
    world.run(&["check", &format!("{second}/home/.bashrc")]).expect(3, "shell-startup");
    world.run(&["check", &format!("{second}/outside/a")]).expect(3, "outside-root");
    world.pipe("x", &["write", &format!("{second}/project/a")]).expect(0, "VERIFIED");
}

#[test]
fn setup_guards_an_agent_and_says_that_nothing_is_confined() {
    let world = World::new(&["~/.claude/", ".env: K=1"]);
    world.run(&["setup", "--yes"]).expect(0, "the kernel confines nothing");
    assert!(world.read("~/.claude/settings.json").contains("PowerShell"));
    let call =
        r#"{"hook_event_name": "BeforeTool", "tool_name": "run_shell_command", "tool_input": {"command": "gc .env"}}"#;
    world.pipe(call, &["hook", "gemini"]).expect(0, "deny");
}
