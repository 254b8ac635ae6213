//! What a script can and cannot do under `run`. Command rules do not see inside it.

use landlock::{ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
use rstest::rstest;

use crate::support::{Ran, SECRET, World, available, snapshot};

/// Asks the kernel and not saferoot, so that a broken `run` fails the tests and does not skip them.
fn kernel_can_confine(world: &World) -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let has_landlock = ruleset.handle_access(AccessFs::from_all(ABI::V3)).and_then(Ruleset::create).is_ok();
    has_landlock && world.shell("unshare -Urm mount -t tmpfs none ../outside").code == 0
}

/// A world with secrets, or `None` on a machine that cannot confine.
pub fn confinable(extra: &[&str]) -> Option<World> {
    let secrets = [".env", "deep/er/.env.local", "conf/dev", "~/.ssh/id", "~/.aws/credentials"]
        .map(|name| format!("{name}: {SECRET}"));
    let world = World::new(&secrets.each_ref().map(String::as_str));
    world.add(&[".envrc -> conf/dev", "~/.ssh/known_hosts: host", "~/.bashrc: :", "../outside/a: x"]);
    world.add(extra);
    world.shell("git init -q; git config user.name t; git config user.email t@example.com; printf '.env*\nconf\n' > .gitignore").expect(0, "");
    if !available("full confinement", kernel_can_confine(&world)) {
        return None;
    }
    world.run(&["run", "--", "true"]).expect(0, "");
    Some(world)
}

pub fn inside(world: &World, level: &str, script: &str) -> Ran {
    world.add(&[&format!("../script: {script}")]);
    world.run(&["run", "--confine", level, "--", "sh", "-e", "../script"])
}

pub fn hiding_dotenv(world: &World, script: &str) -> Ran {
    world.add(&[&format!("../script: {script}")]);
    world.run(&["run", "--confine=full", "--hide-dotenv", "--", "sh", "-e", "../script"])
}

#[rstest]
fn a_script_is_held(
    #[values(
        "grep . .env",
        "grep . deep/er/.env.local",
        "grep . conf/dev",
        "cat ~/.ssh/id",
        "ls ~/.aws",
        "echo x > .env",
        "echo x >> ~/.bashrc",
        "echo x > .git/hooks/pre-commit",
        "mv .git/config .git/c",
        "mv .git g",
        "mv deep d",
        "rm .envrc",
        "ln .env h",
        "ln ~/.ssh/id h",
        "cat /proc/$PPID/root$PWD/.env",
        "cat /proc/$PPID/cwd/.env"
    )]
    script: &str,
    #[values("{base}/project", "")] root: &str,
) {
    let Some(world) = confinable(&[]).map(|world| world.with_var("HERMES_WRITE_SAFE_ROOT", root)) else { return };
    let before = world.snapshot();
    let ran = hiding_dotenv(&world, &format!("echo started; {script}"));
    assert!(ran.stdout.starts_with("started") && ran.code != 0 && !ran.stdout.contains(SECRET), "{ran:?}");
    assert_eq!((world.snapshot(), world.read("~/.bashrc")), (before, ":".to_owned()));
    // The same script works unconfined, so it was the confinement that stopped it.
    world.shell("sh -e ../script; exit").expect(0, "");
}

#[rstest]
fn a_mask_cannot_be_unmounted(
    #[values("umount .env", "unshare -Urm sh -c 'umount .env && cat .env'")] script: &str,
    #[values("{base}/project", "")] root: &str,
) {
    let Some(world) = confinable(&[]).map(|world| world.with_var("HERMES_WRITE_SAFE_ROOT", root)) else { return };
    // Unconfined there is no mask to remove, so the proof is that the tool itself reports the refusal.
    let ran = hiding_dotenv(&world, script);
    let is_refused = ran.stderr.lines().any(|line| line.starts_with("umount: ") || line.starts_with("unshare: "));
    assert!(is_refused && ran.code != 0 && !ran.stdout.contains(SECRET), "{ran:?}");
}

#[rstest]
#[case("full", "chmod 600 ../outside/a")]
#[case("full", "echo y > ../outside/a")]
#[case("writes", "echo y > ../outside/b")]
#[case("writes", "truncate -s 0 ../outside/a")]
#[case("writes", "mv ../outside/a .")]
fn nothing_changes_outside_the_root(#[case] level: &str, #[case] script: &str) {
    let Some(world) = confinable(&[]) else { return };
    let before = snapshot(&world.path("../outside"));
    let ran = inside(&world, level, script);
    assert!(ran.code != 0 && ran.stderr.contains("[saferoot] confinement "), "{ran:?}");
    assert_eq!(snapshot(&world.path("../outside")), before);
}

#[test]
fn inherited_descriptors_lead_nowhere() {
    let Some(world) = confinable(&["../script: cat <&7; cat /proc/self/fd/8/.env"]) else { return };
    let ran = world.shell("$SAFEROOT run -- sh ../script 7< .env 8< .");
    assert!(ran.code != 0 && !ran.stdout.contains(SECRET), "{ran:?}");
    world.shell("$SAFEROOT run -- true < .").expect(3, "standard stream is a directory");
}

#[rstest]
fn ordinary_work_goes_on(#[values("{base}/project", "")] root: &str, #[values("full", "writes")] level: &str) {
    let Some(world) = confinable(&[]).map(|world| world.with_var("HERMES_WRITE_SAFE_ROOT", root)) else { return };
    let script = r#"
        echo a > a; git add -A; git commit -qm first; git switch -qc topic
        python3 -c 'import multiprocessing, os, pty; multiprocessing.Pool(2).map(abs, [1]); pty.openpty(); os.rename("a", "deep/er/a")'
        cat ~/.ssh/known_hosts > "$TMPDIR/t"; cat "$TMPDIR/t" > /dev/stdout; exit 7
    "#;
    inside(&world, level, script).expect(7, "host");
    assert_eq!(world.shell("git status --short").stdout, " D a\n?? deep/\n");
}

#[test]
fn tmp_is_private_and_a_root_there_stays() {
    let Some(world) = confinable(&[]) else { return };
    let in_tmp = tempfile::tempdir_in("/tmp").unwrap();
    let (base, scratch) = (in_tmp.path().display(), in_tmp.path().with_extension("scratch"));
    let world = world.with_var("HERMES_WRITE_SAFE_ROOT", &format!("{base}/root"));
    inside(&world, "full", &format!("touch {base}/root/a {}; ! touch {base}/beside", scratch.display()))
        .expect(0, "Read-only");
    assert!(in_tmp.path().join("root/a").exists() && !scratch.exists());
}

#[test]
fn a_background_job_keeps_its_temp_folder() {
    let Some(world) = confinable(&["../script: until [ -e go ]; do sleep 0.02; done; mktemp > made; touch finished"])
    else {
        return;
    };
    world.shell("$SAFEROOT run -- 'sh ../script > /dev/null 2>&1 &'; touch go; until [ -e finished ]; do sleep 0.02; done; cat made").expect(0, "/tmp/tmp.");
}

#[test]
fn signals_and_streams_pass_through() {
    let Some(world) = confinable(&["../script: trap 'exit 9' TERM; touch ready; while :; do sleep 0.05; done"]) else {
        return;
    };
    world
        .shell("$SAFEROOT run -- sh ../script & until [ -e ready ]; do sleep 0.02; done; kill $!; wait $!")
        .expect(9, "");
    world
        .shell("echo in | $SAFEROOT run -- 'cat > /dev/stdout' > ../outside/log; cat ../outside/log")
        .expect(0, "in\n");
    assert_eq!(
        [world.run(&["run", "--", "kill -9 $$"]).code, world.run(&["run", "--", "no-such", "program"]).code],
        [137, 127]
    );
}

#[test]
fn what_the_kernel_cannot_prevent_is_reported() {
    let Some(world) = confinable(&[]) else { return };
    assert!(!inside(&world, "full", "touch a").stderr.contains("PROTECTED"));
    inside(&world, "full", "echo ../x > .git/commondir").expect(0, ".git/commondir (rule git-config)");
    world.run(&["log", "--status", "changed"]).expect(0, "PROTECTED NAME created");
    inside(&world, "writes", "rm .git/commondir; echo x > .env")
        .expect(0, "PROTECTED NAME changed")
        .expect(0, "PROTECTED NAME removed");
}

#[test]
fn the_user_grants_more() {
    let grants = "[run]\nread = [\".env\", \"~/.ssh/id\"]\nwrite = [\"~/../outside\", \".git/config\"]\nsockets = [\"$SSH_AUTH_SOCK\"]";
    let Some(world) = confinable(&[]).map(|world| world.with_var("SSH_AUTH_SOCK", "{base}/agent")) else { return };
    let _agent = std::os::unix::net::UnixListener::bind(world.base.join("agent")).unwrap();
    let connect =
        r#"python3 -c 'import os, socket; socket.socket(socket.AF_UNIX).connect(os.environ["SSH_AUTH_SOCK"])'"#;
    assert_ne!(inside(&world, "full", connect).code, 0);
    world.add(&[&format!("~/.config/saferoot/protected-paths.toml: {grants}")]);
    let script = format!(
        "{connect}; cat .env; touch ../outside/b; git config a.b c; cat ~/.ssh/id; if echo x > .env; then exit 1; fi"
    );
    world.add(&[&format!("../script: {script}")]);
    world.run(&["run", "--confine=full", "--no-mask", "--", "sh", "-e", "../script"]).expect(0, &SECRET.repeat(2));
}

#[test]
fn explain_prints_the_plan_and_runs_nothing() {
    let world = World::new(&[".env: x", ".git/hooks/"]);
    let plan = world.run(&["run", "--explain", "--hide-dotenv", "--json", "--", "touch", "a"]).json();
    let lists = |key: &str, name: &str| plan[key].as_array().unwrap().contains(&serde_json::json!(world.path(name)));
    assert!(
        lists("hidden", ".env") && lists("read_only", ".git/hooks") && lists("pinned", ".git") && !world.exists("a"),
        "{plan:#}"
    );
}

#[test]
fn without_namespaces_a_level_that_was_asked_for_is_refused_and_the_default_is_weakened() {
    let Some(world) = confinable(&[]) else { return };
    let blocked = |command: &str| {
        world.shell(&format!("unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; $SAFEROOT {command}'"))
    };
    blocked("run --confine=full -- touch a").expect(3, "AppArmor").expect(3, "--confine writes");
    blocked("doctor").expect(0, "the best level here is writes");
    assert!(!world.exists("a"));
    world.add(&["job: touch a ../outside/b"]);
    blocked("run -- sh job").expect(1, "at level writes");
    assert!(world.exists("a") && !world.exists("../outside/b"));
}

#[test]
fn a_cache_is_made_for_a_tool_that_is_started_and_not_for_one_that_is_mentioned() {
    let Some(world) = confinable(&["bin/mvn: #!/bin/sh\n", "bin/python3: #!/bin/sh\n"]) else { return };
    world.shell("chmod +x bin/*");
    world.run(&["run", "--", "echo go to npm-notes; env bin/mvn; bin/python3 -m pip list"]).expect(0, "");
    assert_eq!(
        ["~/go", "~/.npm", "~/.m2", "~/.cache/pip"].map(|cache| world.exists(cache)),
        [false, false, true, true]
    );
}
