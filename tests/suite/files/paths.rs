//! Verdicts on real trees, by both resolvers.

use proptest::prelude::*;
use rstest::rstest;
use saferoot::Access::{self, Read, Write};
use saferoot::Verdict::{self, Allow, InvalidPath, OutsideRoot, Protected, SpecialFile};
use saferoot::{Error, Guard};

use crate::support::{World, is_root, seeded};

#[rstest]
#[case::missing_parents(&[], Write, "a/b/c.txt", Allow)]
#[case::odd_names(&[], Write, "$HOME/~/[id] é.txt", Allow)]
#[case::read_outside(&["../outside/a: x"], Read, "../outside/a", Allow)]
#[case::link_inside(&["a: x", "l -> {base}/project/a"], Write, "l", Allow)]
#[case::virtualenv(&[], Write, ".env/bin/activate", Allow)]
#[case::linked_virtualenv(&["venv/a: x", ".env -> venv"], Read, "venv/a", Allow)]
#[case::plain_hard_link(&["a: x", "b => a"], Read, "b", Allow)]
#[case::linked_ssh_config(&["~/dot/ssh/config: x", "~/.ssh -> dot/ssh"], Read, "~/.ssh/config", Allow)]
#[case::parent(&[], Write, "../outside/a", OutsideRoot)]
#[case::past_a_missing_folder(&[], Write, "nope/../../outside/a", OutsideRoot)]
#[case::same_prefix(&[], Write, "../project-old/a", OutsideRoot)]
#[case::other_case(&[], Write, "../PROJECT/a", OutsideRoot)]
#[case::tilde(&[], Write, "~//a", OutsideRoot)]
#[case::dangling(&["l -> ../outside/new"], Write, "l", OutsideRoot)]
#[case::up_from_a_link(&["../outside/sub/", "l -> ../outside/sub"], Write, "l/../a", OutsideRoot)]
#[case::before_the_root(&[], Write, "~/.ssh/authorized_keys", Protected)]
#[case::link_to_secret(&[".env: x", "l -> .env"], Read, "l", Protected)]
#[case::link_on_the_way(&["a: x", "sub/.env -> ../a", "l -> sub/.env"], Read, "l", Protected)]
#[case::through_and_out(&["d/", "sub/.ssh -> ../d", "l -> sub/.ssh", "a: x"], Read, "l/../a", Protected)]
#[case::as_written(&["d/e/", "l -> d/e"], Read, "l/../../home/.aws/config", Protected)]
#[case::target_of_anchor(&["dot/aws/credentials: x", "~/.aws -> ../project/dot/aws"], Read, "dot/aws/credentials", Protected)]
#[case::target_above_anchor(&["dot/gh/hosts.yml: x", "~/.config -> ../project/dot"], Read, "dot/gh/hosts.yml", Protected)]
#[case::dangling_anchor(&["~/.bashrc -> ../project/dot/rc"], Write, "dot/rc", Protected)]
#[case::link_inside_anchor(&["k: x", "~/.aws/sso/cache/t -> {base}/project/k"], Read, "k", Protected)]
#[case::middle_of_a_chain(&["k: x", "m -> k", "~/.netrc -> ../project/m"], Read, "k", Protected)]
#[case::profile_link(&["p/auth.json: x", "~/.hermes/profiles/w -> {base}/project/p"], Read, "p/auth.json", Protected)]
#[case::target_of_dotenv(&["a/conf/dev: x", "a/.env.local -> conf/dev"], Read, "a/conf/dev", Protected)]
#[case::target_of_root_dotenv(&["../outside/dev: x", ".env -> ../outside/dev"], Read, "../outside/dev", Protected)]
#[case::linked_hook(&["s/check: x", ".git/hooks/pre-commit -> ../../s/check"], Write, "s/check", Protected)]
#[case::public_name_for_a_key(&["~/.ssh/id: x", "~/.ssh/a.pub -> id"], Read, "~/.ssh/a.pub", Protected)]
#[case::hard_link_to_key(&["~/.ssh/id: x", "h => ~/.ssh/id"], Write, "h", Protected)]
#[case::hard_link_to_dotenv(&[".env: x", "a/h => .env"], Read, "a/h", Protected)]
#[case::rails_key(&[], Read, "config/credentials/production.key", Protected)]
#[case::rails_ciphertext(&[], Read, "config/credentials/production.yml.enc", Allow)]
#[case::session_history(&[], Read, "~/.zsh_sessions/4F2A.history", Protected)]
#[case::copilot_servers(&[], Write, ".github/mcp.json", Protected)]
#[case::cursor_plugin(&[], Write, "~/.cursor/plugins/a/run.js", Protected)]
#[case::opencode_packages(&[], Write, ".opencode/package.json", Protected)]
#[case::opencode_settings(&[], Write, "~/.config/opencode/config.json", Protected)]
#[case::environ(&[], Read, "/proc/self/environ", if cfg!(target_os = "linux") { Protected } else { Allow })]
#[case::folder(&["d/"], Write, "d", SpecialFile)]
#[case::fifo(&["p|"], Read, "p", SpecialFile)]
#[case::device(&[], Read, "/dev/zero", SpecialFile)]
#[case::empty(&[], Write, "", InvalidPath)]
#[case::nul(&[], Write, "a\0b", InvalidPath)]
#[case::link_loop(&["a -> b", "b -> a"], Write, "a", InvalidPath)]
#[case::file_as_folder(&["a: x"], Write, "a/b", InvalidPath)]
#[case::final_slash(&[], Write, "a/", InvalidPath)]
#[case::final_slash_on_a_file(&["a: x"], Read, "a/.", InvalidPath)]
fn verdicts(
    #[case] tree: &[&str],
    #[case] access: Access,
    #[case] path: &str,
    #[case] expected: Verdict,
    #[values("fast", "walk")] resolver: &str,
) {
    let world = World::new(tree).with_var("SAFEROOT_RESOLVER", resolver);
    let decision = world.guard().check(path, access);
    assert_eq!(decision.verdict, expected, "{decision:#?}");
    assert_eq!(decision.reason.is_none(), expected == Allow);
}

#[rstest]
#[case("", "../outside/a", Allow)]
#[case("::", "../outside/a", Allow)]
#[case("/", "../outside/a", Allow)]
#[case("~", "~/a", Allow)]
#[case("~", "a", OutsideRoot)]
#[case("out", "out/a", Allow)]
#[case("out", "a", OutsideRoot)]
#[case(":{base}/outside/:{base}/project", "../outside/a", Allow)]
#[case("{base}/ws", "a", Allow)]
fn safe_root_spellings(#[case] root: &str, #[case] path: &str, #[case] expected: Verdict) {
    let world = World::new(&["../ws -> project"]).with_var("HERMES_WRITE_SAFE_ROOT", root);
    assert_eq!(world.guard().check(path, Write).verdict, expected);
}

#[test]
fn no_source_of_roots_widens_another() {
    let world = World::new(&[]);
    let guard = Guard::builder()
        .environment(world.environment())
        .root("sub")
        .root("../outside")
        .read_root("sub")
        .build()
        .unwrap();
    assert_eq!(
        ["sub/a", "a", "../outside/a"].map(|path| guard.check(path, Write).verdict),
        [Allow, OutsideRoot, OutsideRoot]
    );
    assert_eq!(["sub/a", "a"].map(|path| guard.check(path, Read).verdict), [Allow, OutsideRoot]);
    assert_eq!(guard.check("a", Write).remedy.unwrap(), world.expand("Write under {base}/project/sub instead."));
}

/// After many calls the guard relies on the kernel's notices instead of looking each time.
#[rstest]
fn links_made_after_start_up_are_caught(
    #[values(1, 300)] calls_before: usize,
    #[values(
        "~/.netrc -> ../project/a/k",
        "~/.ssh/id -> {base}/project/a/k",
        "~/.config/gh -> ../../project/a",
        "~/.hermes/profiles/new -> {base}/project/a",
        ".env -> a/k",
        "a/.envrc -> k",
        "~/.ssh/id => a/k",
        "~/hop -> ../project/a/k"
    )]
    late: &str,
) {
    let world =
        World::new(&["a/k: x", "a/auth.json -> k", "~/.ssh/", "~/.config/", "~/.hermes/profiles/", "~/.pgpass -> hop"]);
    let guard = world.guard();
    // Long enough for the folders' times to count as settled.
    std::thread::sleep(std::time::Duration::from_millis(30));
    assert!((0..calls_before).all(|_| guard.read("a/k").is_ok()));
    world.add(&[late]);
    assert!(matches!(guard.read("a/k"), Err(Error::Refused(_))));
    std::fs::remove_file(world.path(late.split(' ').next().unwrap())).unwrap();
    assert!(guard.read("a/k").is_ok());
}

#[test]
fn a_hard_link_deep_in_a_large_protected_folder_is_caught() {
    let world = World::new(&[]);
    for index in 0..50 {
        world.add(&[&format!("~/.aws/{index}/deep/key: x"), &format!("h{index} => ~/.aws/{index}/deep/key")]);
    }
    let guard = world.guard();
    assert!((0..50).all(|index| guard.check(format!("h{index}"), Read).verdict == Protected));
}

#[test]
fn a_late_hard_link_deep_in_a_large_protected_folder_is_caught() {
    let world = World::new(&["plain: x", "twin => plain", "links/"]);
    for index in 0..50 {
        world.add(&[&format!("~/.aws/{index}/deep/key: x")]);
    }
    std::thread::sleep(std::time::Duration::from_millis(30));
    let guard = world.guard();
    assert_eq!(guard.check("twin", Read).verdict, Allow);
    for index in 0..50 {
        world.add(&[&format!("links/{index} => ~/.aws/{index}/deep/key")]);
        assert_eq!(guard.check(format!("links/{index}"), Read).verdict, Protected);
    }
}

#[rstest]
#[case::known_account("~daemon/.netrc", Protected)]
#[case::plain_name("~daemon/notes", Allow)]
#[case::no_such_account("~no-such-account/.netrc", Allow)]
fn the_home_of_another_account_is_guarded_too(#[case] path: &str, #[case] expected: Verdict) {
    assert_eq!(World::new(&[]).guard().check(path, Read).verdict, expected);
}

#[test]
fn policy_files_apply_from_above_from_roots_and_from_the_user() {
    let rule =
        |name: &str| format!("[[rule]]\nid = \"{name}\"\npaths = [\"{name}\"]\ndeny = [\"read\"]\nreason = \"No.\"");
    let world = World::new(&[
        &format!("../protected-paths.toml: {}", rule("above")),
        &format!("../outside/protected-paths.toml: {}", rule("root")),
        &format!("~/.config/saferoot/protected-paths.toml: {}", rule("user")),
        &format!("team.toml: {}", rule("named")),
    ]);
    let guard =
        Guard::builder().environment(world.environment()).root("../outside").policy_file("team.toml").build().unwrap();
    for name in ["above", "root", "user", "named"] {
        assert_eq!(guard.check(format!("../outside/{name}"), Read).rule.as_deref(), Some(name));
    }
    assert_eq!(guard.check("team.toml", Write).verdict, Protected);
}

#[rstest]
#[case(&["protected-paths.toml|"], "not a regular file")]
#[case(&["protected-paths.toml -> gone"], "cannot read")]
#[case(&[".env: KEY = 1", "protected-paths.toml -> .env"], "link to a protected file")]
fn an_unusable_policy_file_stops_everything(#[case] tree: &[&str], #[case] cause: &str) {
    let failure = Guard::builder().environment(World::new(tree).environment()).build().unwrap_err();
    assert!(failure.to_string().contains(cause), "{failure}");
}

#[test]
fn a_policy_file_that_may_not_be_read_stops_everything_unless_its_folder_is_closed_too() {
    let world = World::new(&["sub/protected-paths.toml: # none"]);
    let build = || Guard::builder().environment(world.environment()).root("sub").build();
    world.chmod("sub/protected-paths.toml", 0o000);
    assert_eq!(build().is_ok(), is_root());
    world.chmod("sub", 0o000);
    let built = build();
    world.chmod("sub", 0o700);
    built.unwrap();
}

#[test]
fn a_linked_virtualenv_can_be_listed_by_its_link() {
    assert_eq!(World::new(&["venv/a: x", ".env -> venv"]).guard().list(".env").unwrap().len(), 1);
}

#[test]
fn a_missing_file_points_to_its_look_alike() {
    let error = World::new(&["Shot\u{202f}1.png: x"]).guard().read("shot 1.png").unwrap_err();
    assert!(error.to_string().contains("Shot\\u{202f}1.png"), "{error}");
}

#[rstest]
fn a_missing_file_points_to_nothing_else(#[values("other.png", "gone/shot.png")] path: &str) {
    let error = World::new(&["Shot.png: x"]).guard().read(path).unwrap_err();
    assert!(error.to_string().ends_with("no such file or folder"), "{error}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_reached_through_proc_is_a_special_file() {
    let (pipe, _writer) = std::io::pipe().unwrap();
    let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&pipe));
    assert_eq!(World::new(&[]).guard().check(path, Read).verdict, SpecialFile);
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn check_foretells_the_real_operation(
        requests in prop::collection::vec((any::<bool>(), prop::collection::vec(prop::sample::select(vec!["d", "f", "out", "key", "up", ".env", ".env.local", ".ssh", "new", "loop", "p"]), 1..4)), 20),
    ) {
        let world = World::new(&["d/f: x", "f: x", "out -> ../outside", "key -> ../home/.ssh", "~/.ssh/f: x", "d/up -> ..", ".env: x", "loop -> loop", "p|"]);
        let guard = world.guard().forced();
        for (writes, names) in requests {
            let path = names.join("/");
            let foretold = guard.check(&path, if writes { Write } else { Read }).verdict;
            let error = if writes { guard.write(&path, "y").into_result().err() } else { guard.read(&path).err() };
            let met = match error {
                Some(Error::Refused(decision)) => decision.verdict,
                Some(failure) if writes => return Err(TestCaseError::fail(failure.to_string())),
                _ => Allow,
            };
            prop_assert_eq!(foretold, met, "{}", path);
        }
    }
}

#[rstest]
#[case(&[], ".env")]
#[case(&["copy => .env"], "copy")]
#[case(&["link -> .env"], "link")]
#[case(&["protected-paths.toml => .env"], "protected-paths.toml")]
#[case(&["d/real: UNSEEN_NAME = 1", ".env.local -> d/real"], ".env.local")]
#[case(&["d/real: UNSEEN_NAME = 1", ".env.local -> d/real"], "d/real")]
fn an_unreadable_policy_file_is_not_quoted(#[case] entries: &[&str], #[case] named: &str) {
    let world = World::new(&[".env: UNSEEN_NAME = 1"]);
    world.add(entries);
    let failure = saferoot::Guard::builder().environment(world.environment()).policy_file(named).build().unwrap_err();
    assert!(failure.message().contains("is not quoted"), "{failure}");
}

#[rstest]
fn a_variable_may_be_spelt_in_any_common_way(#[values("$HOME", "${HOME}", "%HOME%")] home: &str) {
    let rule = format!("[[rule]]\nid = 'r'\npaths = ['{home}/notes']\ndeny = ['read']\nreason = 'r'\n");
    let world = World::new(&[&format!("protected-paths.toml: {rule}"), "~/notes: x"]);
    assert_eq!(world.guard().check("~/notes", Access::Read).verdict, Protected);
}
