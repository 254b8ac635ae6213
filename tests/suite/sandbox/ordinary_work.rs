//! Under `run`, ordinary work goes as it does outside. Where it cannot, one line says why.

use std::fs;

use rstest::rstest;

use crate::sandbox::confine::{confinable, hiding_dotenv, inside};
use crate::support::{Ran, SECRET, World};

fn in_session(world: &World, session: &str, script: &str) -> Ran {
    world.add(&[&format!("../script: {script}")]);
    world.run(&["--session", session, "run", "--", "sh", "-e", "../script"])
}

#[test]
fn each_stand_in_is_an_ordinary_file_of_its_own() {
    let Some(world) = confinable(&[]) else { return };
    let script = "test -f .env; test ! -s .env; stat -c %d:%i .env deep/er/.env.local /dev/null | sort -u | wc -l";
    assert_eq!(hiding_dotenv(&world, script).stdout, "3\n");
}

#[test]
fn npmrc_keeps_its_registries_and_loses_its_tokens() {
    let npmrc = format!("~/.npmrc: @acme:registry=https://npm.example/\n//npm.example/:_authToken={SECRET}\n");
    let Some(world) = confinable(&[&npmrc]) else { return };
    assert_eq!(inside(&world, "full", "cat ~/.npmrc").stdout, "@acme:registry=https://npm.example/\n");
}

#[test]
fn a_session_is_told_once_that_a_dotenv_file_is_hidden() {
    let Some(world) = confinable(&["protected-paths.toml: [run]\ndotenv = false"]) else { return };
    let is_told = |session, script| in_session(&world, session, script).stderr.contains("--hide-dotenv");
    let told = [is_told("a", ". ./.env"), is_told("a", ". ./.env"), is_told("b", ". ./.env")];
    assert_eq!(told, [true, false, true]);
    // A plain look starts no program that could need the values.
    assert_eq!(world.run(&["--session", "c", "run", "--", "ls"]).expect(0, "").stderr, "");
}

#[test]
fn tmp_lasts_for_a_session_and_is_its_own() {
    let Some(world) = confinable(&[]) else { return };
    let name = format!("/tmp/{}", world.base.file_name().unwrap().display());
    in_session(&world, "a", &format!("echo kept > {name}")).expect(0, "");
    in_session(&world, "a", &format!("cat {name}")).expect(0, "kept");
    in_session(&world, "b", &format!("cat {name}")).expect(1, "No such file");
    assert!(!fs::exists(name).unwrap());
}

#[rstest]
fn a_failure_that_confinement_did_not_cause_gets_no_hint(
    #[values("false", "cat absent", "echo 'Permission denied'; exit 1", "touch mine; chmod 0 mine; cat mine")]
    script: &str,
    #[values("full", "writes")] level: &str,
) {
    let Some(world) = confinable(&[]) else { return };
    let ran = inside(&world, level, script);
    assert!(ran.code != 0 && !ran.stderr.contains("confinement"), "{ran:?}");
}

#[rstest]
#[case("full", "echo x > ../outside/b")]
#[case("writes", "echo x > ../outside/b")]
#[case("full", "echo x > .mcp.json")]
#[case("full", "mv deep elsewhere")]
fn the_line_in_a_hint_allows_the_command(#[case] level: &str, #[case] script: &str) {
    let Some(world) = confinable(&[".mcp.json: {}"]) else { return };
    let ran = inside(&world, level, script);
    let hints = Vec::from_iter(ran.stderr.lines().filter(|line| line.starts_with("[saferoot]")));
    assert!(ran.code != 0 && hints.len() == 1, "{ran:?}");
    let flags = hints[0].rsplit_once("saferoot run").unwrap().1.strip_suffix("-- COMMAND").unwrap();
    world.shell(&format!("$SAFEROOT run --confine {level} {flags} -- sh -e ../script")).expect(0, "");
}

#[test]
fn a_hint_for_a_new_folder_outside_names_that_folder() {
    let Some(world) = confinable(&[]) else { return };
    world.shell("git commit -q --allow-empty -m first; echo git worktree add -q --detach ../tree > job").expect(0, "");
    let add = |flags: &[&str]| world.run(&[&["run"], flags, &["--", "sh job"]].concat());
    add(&[]).expect(128, &world.expand("first make {base}/tree, and then"));
    add(&["--allow-write", "../tree"]).expect(3, "make it first");
    world.add(&["../tree/"]);
    add(&["--allow-write", "../tree"]).expect(0, "");
}

#[test]
fn root_is_told_why_it_cannot_write_another_users_file() {
    let Some(world) = confinable(&["a: x"]).filter(|_| crate::support::is_root()) else { return };
    world.shell("chown 1000 a").expect(0, "");
    inside(&world, "full", "echo y > a").expect(2, "root's power over other users' files");
}

#[test]
fn saferoots_own_verbs_work_or_say_why_not() {
    let Some(world) = confinable(&["a: old"]) else { return };
    world.run(&["run", "--", "echo new > a"]).expect(0, "CHANGED");
    world.run(&["run", "--", "saferoot diff"]).expect(0, "+new");
    world.run(&["run", "--", "saferoot undo"]).expect(0, "");
    assert_eq!(world.read("a"), "old");
    let own = crate::support::binary();
    inside(&world, "full", &format!("{own} log")).expect(1, "the journal is hidden inside `saferoot run`");
    inside(&world, "full", &format!("echo b | {own} write b")).expect(0, "VERIFIED");
    inside(&world, "full", &format!("{own} read .env")).expect(3, "dotenv");
    inside(&world, "full", &format!("{own} run -- true")).expect(3, "confined already");
}

#[test]
fn a_monorepos_dotenv_files_are_all_hidden() {
    let Some(world) = confinable(&[&format!("apps/a/b/c/d/web/.env: {SECRET}")]) else { return };
    world.shell("mkdir -p node_modules/many; cd node_modules/many; seq 31000 | xargs touch").expect(0, "");
    let ran = hiding_dotenv(&world, "cat apps/a/b/c/d/web/.env");
    assert!(ran.code == 0 && !ran.stdout.contains(SECRET) && !ran.stderr.contains("bound"), "{ran:?}");
}

#[test]
fn without_namespaces_writes_has_checkpoints_and_masking() {
    let job = "../script: cat .env; rm a; git remote add a b; ! touch ../outside/b";
    let Some(world) = confinable(&[".env: API_TOKEN=t9Kq2mXw7Rb4Zc1v\n", "a: kept", job]) else { return };
    let blocked = |command: &str| {
        world.shell(&format!("unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; $SAFEROOT {command}'"))
    };
    let ran = blocked("--mask run --confine writes -- sh -e ../script");
    ran.expect(0, "API_TOKEN=[masked:API_TOKEN]").expect(0, "deleted a");
    assert!(!ran.stderr.contains("PROTECTED NAME"), "{ran:?}");
    blocked("undo").expect(0, "");
    assert_eq!(world.read("a"), "kept");
    blocked("doctor").expect(0, "can read secrets").expect(0, "AppArmor");
}
