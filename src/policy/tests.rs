use std::path::Path;

use globset::{GlobBuilder, GlobSetBuilder};
use proptest::prelude::*;
use rstest::rstest;

use super::{Anchors, Cursor, Draft, Origin, Policy, Source};
use crate::decision::Access::{self, Read, Write};
use crate::error::Failure;

fn anchors() -> Anchors {
    Anchors {
        homes: vec!["/home/s[a]m".into(), "/home/real".into()],
        hermes_homes: vec!["/opt/h/profiles/work".into(), "/opt/h".into()],
        binary: vec!["/opt/bin/saferoot".into()],
        git_includes: Vec::new(),
        variables: [("KUBECONFIG".to_owned(), vec!["/k/a".into(), "/k/b".into()])].into(),
    }
}

fn policy(overlays: &[(Origin, &str)]) -> Result<Policy, Failure> {
    let sources = overlays.iter().map(|(origin, text)| Source::new(origin.clone(), text.to_string()));
    Draft::new(sources.collect()).compile(&anchors())
}

fn project() -> Origin {
    Origin::Project("/srv/app/protected-paths.toml".into())
}

fn user() -> Origin {
    Origin::User("/home/s[a]m/.config/saferoot/protected-paths.toml".into())
}

fn named() -> Origin {
    Origin::Named("/policies/team.toml".into(), vec!["/srv/app".into()])
}

fn rule(lines: &str) -> String {
    format!("[[rule]]\nid = \"x\"\nreason = \"Because.\"\ndeny = [\"read\", \"write\"]\n{lines}\n")
}

/// The id of the rule that denies. A final slash marks a folder.
fn denier(policy: &Policy, path: &str, access: Access) -> Option<String> {
    policy.denial_of(Path::new(path), path.ends_with('/'), access).map(|hit| policy.rule(hit).id.clone())
}

#[rstest]
#[case("/home/s[a]m/.aws/credentials", "cloud-credentials", "cloud-credentials")]
#[case("/home/real/.\u{212a}ube/config", "cloud-credentials", "cloud-credentials")]
#[case("/opt/h/profiles/other/home/.netrc", "tool-credentials", "tool-credentials")]
#[case("/k/b", "cloud-credentials", "cloud-credentials")]
#[case("/home/sam/.aws/credentials", "", "")]
#[case("/srv/app/.npmrc", "", "")]
#[case("/any/.SSH/id_rsa", "ssh", "ssh")]
#[case("/any/.ssh/", "ssh", "ssh")]
#[case("/any/.ssh/config", "", "ssh")]
#[case("/any/.ssh/work/id.pub", "", "ssh")]
#[case("/any/.ssh/id.pub/key", "ssh", "ssh")]
#[case("/any/.ssh/config/key", "ssh", "ssh")]
#[case("/config/.ssh/key", "ssh", "ssh")]
#[case("/etc/ssh/ssh_host_rsa_key", "ssh", "ssh")]
#[case("/etc/ssh/ssh_host_rsa_key.pub", "", "system")]
#[case("/etc/sudoers.d/a", "system-secrets", "system-secrets")]
#[case("/proc/1/task/2/environ", "process-memory", "process-memory")]
#[case("/proc/cpuinfo", "", "")]
#[case("/opt/h/.env", "hermes-secrets", "hermes-secrets")]
#[case("/opt/h/profiles/other/auth.json", "hermes-secrets", "hermes-secrets")]
#[case("/home/s[a]m/.hermes/platforms/pairing/a.json", "hermes-pairing", "hermes-pairing")]
#[case("/opt/h/project/auth.json", "", "")]
#[case("/opt/h/skills/a/SKILL.md", "", "")]
#[case("/opt/h/config.yaml", "", "guard")]
#[case("/opt/h/plugins/saferoot/__init__.py", "", "guard")]
#[case("/opt/h/plugins/other/a.py", "", "agent-hooks")]
#[case("/opt/bin/saferoot", "", "guard")]
#[case("/a/saferoot.journal/journal.db", "journal", "journal")]
#[case("/a/.saferoot-stage-1/b", "staging", "staging")]
#[case("/a/.env", "dotenv", "dotenv")]
#[case("/a/.env/", "", "")]
#[case("/a/.env/bin/python", "", "")]
#[case("/a/.env.development.local", "dotenv-variants", "")]
#[case("/a/.env.example", "", "")]
#[case("/a/app.env.ts", "", "")]
#[case("/a/.git", "", "git-link")]
#[case("/a/.git/", "", "")]
#[case("/a/.git/modules/x/modules/y/hooks/z", "", "git-hooks")]
#[case("/a/.git/info/exclude", "", "")]
#[case("/opt/h/state-snapshots/1/auth.json", "hermes-secrets", "hermes-secrets")]
#[case("/home/real/hermes-backup-1.zip", "hermes-secrets", "hermes-secrets")]
#[case("/home/real/.vault-token", "tool-credentials", "tool-credentials")]
#[case("/home/real/.local/share/keyrings/login.keyring", "tool-credentials", "tool-credentials")]
#[case("/home/real/.cache/huggingface/token", "hugging-face-token", "hugging-face-token")]
#[case("/home/real/.cache/huggingface/hub/model", "", "")]
#[case("/home/real/.zsh_history", "shell-history", "shell-history")]
#[case("/a/prod.env", "dotenv-variants", "")]
#[case("/a/py.env/bin/python", "", "")]
#[case("/a/.dev.vars", "dotenv-variants", "")]
#[case("/a/config/master.key", "dotenv-variants", "")]
#[case("/a/.env.dist", "", "")]
#[case("/a/.env.d.ts", "", "")]
#[case("/a/.mcp.json", "", "agent-hooks")]
#[case("/a/.opencode/plugin/a.js", "", "agent-hooks")]
#[case("/home/real/.claude/plans/a.md", "", "")]
#[case("/home/real/.claude/projects/a/memory/MEMORY.md", "", "")]
fn built_in_rules(#[case] path: &str, #[case] read: &str, #[case] write: &str) {
    let policy = policy(&[]).unwrap();
    assert_eq!([Read, Write].map(|access| denier(&policy, path, access).unwrap_or_default()), [read, write]);
}

#[rstest]
#[case(project(), r#"paths = ["*.pem"]"#, "/srv/app/a/b.PEM", "/srv/other/b.pem")]
#[case(project(), r#"paths = ["deploy/prod"]"#, "/srv/app/deploy/prod/a", "/srv/app/x/deploy/prod")]
#[case(project(), r#"paths = ["/keys"]"#, "/srv/app/keys/a", "/srv/app/x/keys")]
#[case(project(), r#"paths = ["/keys"]"#, "/keys/a", "/x/keys")]
#[cfg_attr(unix, case(project(), r#"paths = ["c:/keys"]"#, "/srv/app/c:/keys", "/keys"))]
#[case(project(), r#"paths = ["~/notes"]"#, "/home/real/notes/a", "/srv/app/notes")]
#[case(project(), r#"paths = ["build/"]"#, "/srv/app/build/a", "/srv/app/build")]
#[case(project(), r#"paths = ["logs/**"]"#, "/srv/app/logs/a", "/srv/app/logs/")]
#[case(project(), r#"paths = ["caf\u00e9*"]"#, "/srv/app/CAFE\u{301}.txt", "/srv/app/cafe.txt")]
#[case(project(), r#"paths = ["a*a"]"#, "/srv/app/aa", "/srv/app/a")]
#[case(project(), "paths = [\"key\"]\nkind = \"file\"", "/srv/app/key", "/srv/app/key/a")]
#[case(project(), "paths = [\"*.pem\"]\nexcept = [\"public.pem\"]", "/srv/app/public.pem/a.pem", "/srv/app/public.pem")]
#[case(project(), "paths = [\"s\"]\nexcept = [\"s/open\"]", "/srv/app/s/a", "/srv/app/s/open/a")]
#[case(user(), r#"paths = ["deploy/prod"]"#, "/any/deploy/prod", "/any/deploy/test")]
#[case(named(), r#"paths = ["deploy/prod"]"#, "/srv/app/deploy/prod", "/any/deploy/prod")]
#[case(named(), r#"paths = ["*.pem"]"#, "/any/a.pem", "/any/a.pem.txt")]
fn overlay_patterns(#[case] origin: Origin, #[case] lines: &str, #[case] denied: &str, #[case] allowed: &str) {
    let policy = policy(&[(origin, &rule(lines))]).unwrap();
    assert_eq!([denied, allowed].map(|path| denier(&policy, path, Write)), [Some("x".to_owned()), None]);
}

#[test]
fn an_overlay_cannot_narrow_another_rule() {
    let text = rule("paths = [\"a\"]\nexcept = [\".env\"]").replace("\"x\"", "\"dotenv\"");
    assert!(denier(&policy(&[(project(), &text)]).unwrap(), "/srv/app/.env", Read).is_some());
}

#[test]
fn the_user_relaxes_by_id_and_access() {
    let locked = rule("paths = [\"a\"]\nlocked = true");
    let relax = "[[relax]]\nid = \"dotenv\"\nallow = [\"write\"]\n[[relax]]\nid = \"x\"\nallow = [\"write\"]";
    let policy = policy(&[(user(), relax), (project(), &locked)]).unwrap();
    assert_eq!(denier(&policy, "/a/.env", Write), None);
    for (path, access) in [("/a/.env", Read), ("/opt/h/.env", Write), ("/srv/app/a", Write)] {
        assert!(denier(&policy, path, access).is_some(), "{path}");
    }
}

#[rstest]
#[case(project(), "\n[[rule]\n".into(), "line 2")]
#[case(project(), rule("paths = [\"a\"]\npath = 1"), "line 6: unknown field `path`")]
#[case(project(), rule(r#"paths = ["a["]"#), "line 5: bad pattern")]
#[case(project(), rule(r#"paths = ["!a"]"#), "under `except`")]
#[case(project(), rule(r#"paths = ["../a"]"#), "cannot hold `..`")]
#[case(project(), rule(r#"paths = [" "]"#), "empty")]
#[case(project(), rule("paths = []"), "line 2: a rule needs")]
#[case(project(), rule("paths = [\"a\"]").replace("\"read\", \"write\"", ""), "line 2: a rule needs")]
#[case(user(), "[[relax]]\nid = \"ssh\"\nallow = [\"read\"]".into(), "line 2: rule \"ssh\" is locked")]
fn faults_name_the_file_and_line(#[case] origin: Origin, #[case] text: String, #[case] expected: &str) {
    let message = policy(&[(origin.clone(), &text)]).unwrap_err().to_string();
    assert!(message.starts_with(&origin.label()) && message.contains(expected), "{message}");
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let text = format!("\u{feff}{}", rule("paths = [\"a\"]").trim_end().replace('\n', "\r\n"));
    assert!(denier(&policy(&[(project(), &text)]).unwrap(), "/srv/app/a", Read).is_some());
}

fn at(policy: &Policy, path: &str) -> Cursor {
    policy.matcher.walk(Path::new(path), true)
}

#[rstest]
#[case("/etc/nginx", false)]
#[case("/srv/app", false)]
#[case("/etc/sudoers.d", true)]
#[case("/home/real/.config/autostart", true)]
#[case("/data", true)]
fn only_built_in_system_folders_keep_their_protection_to_themselves(#[case] path: &str, #[case] passes_on: bool) {
    let policy = policy(&[(user(), &rule(r#"paths = ["/data"]"#).replace("\"read\", ", ""))]).unwrap();
    assert_eq!(policy.claims_content(&at(&policy, path), Write), passes_on);
}

#[rstest]
#[case("/home", true)]
#[case("/home/real/.config", true)]
#[case("/srv/app/keys", true)]
#[case("/srv/app/src", false)]
#[case("/home/real/.netrc", false)]
fn a_folder_knows_of_protected_names_beneath_it(#[case] path: &str, #[case] expected: bool) {
    let policy = policy(&[(project(), &rule(r#"paths = ["keys/*.pem"]"#))]).unwrap();
    assert_eq!(policy.denial_beneath(&at(&policy, path), Read).is_some(), expected);
}

#[test]
fn of_two_matching_patterns_the_first_listed_is_named() {
    let policy = policy(&[(project(), &rule(r#"paths = ["*.pem", "a.pem"]"#))]).unwrap();
    assert_eq!(policy.pattern(policy.denial_of("/srv/app/a.pem".as_ref(), false, Read).unwrap()), "*.pem");
}

#[test]
fn the_disk_is_searched_only_for_names_that_deny_the_access_in_each_spelling() {
    let read_twice = rule(r#"paths = ["~/.AWS", "~/notes"]"#).replace("\"write\"", "\"read\"");
    let policy = policy(&[(user(), &read_twice)]).unwrap();
    let anchored = |path| policy.matcher.anchored(&at(&policy, path));
    let sought = |access, name: &str| {
        policy.matcher.literal_names(&anchored("/home/real"), access).filter(|known| *known == name).count()
    };
    assert_eq!([".aws", ".AWS", "notes", ".bashrc"].map(|name| sought(Read, name)), [1, 1, 1, 0]);
    assert_eq!([".aws", "notes", ".bashrc"].map(|name| sought(Write, name)), [1, 0, 1]);

    let matcher = &policy.matcher;
    let [home, ssh, profiles] = ["/home/real", "/etc/ssh", "/opt/h/profiles"].map(anchored);
    assert_eq!([&home, &ssh, &profiles].map(|cursor| matcher.has_wildcards(cursor, Read)), [false, true, true]);
    assert_eq!([&home, &ssh, &profiles].map(|cursor| matcher.takes_any_name(cursor)), [false, false, true]);
    assert_eq!([".Netrc", "readme"].map(|name| matcher.knows(&home, name.as_ref())), [true, false]);
    assert_eq!([Read, Write].map(|access| matcher.is_live(&anchored("/home/real/.bashrc"), access)), [false, true]);
    assert_eq!([".netrc", ".env.test", "readme"].map(|name| matcher.mentions(name.as_ref())), [true, true, false]);
}

const SEGMENTS: [&str; 12] = ["a", "B", "ab", "*", "a*", "*b", "a*b", "?", "[ab]c", "{a,bc}", "*a*", "**/a"];

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn agrees_with_a_plain_glob_set(
        pattern in prop::collection::vec(prop::sample::select(&SEGMENTS), 1..4),
        paths in prop::collection::vec(prop::collection::vec("[abAB]c?b?", 1..5), 30),
    ) {
        let pattern = pattern.join("/");
        let policy = policy(&[(project(), &rule(&format!("paths = [{pattern:?}]")))]).unwrap();
        let anchored = if pattern.contains('/') { pattern.clone() } else { format!("**/{pattern}") };
        let mut set = GlobSetBuilder::new();
        for glob in [anchored.clone(), format!("{anchored}/**")] {
            set.add(GlobBuilder::new(&glob).literal_separator(true).case_insensitive(true).build().unwrap());
        }
        let set = set.build().unwrap();
        for path in paths.iter().map(|names| names.join("/")) {
            let is_denied = denier(&policy, &format!("/srv/app/{path}"), Read).is_some();
            prop_assert_eq!(is_denied, set.is_match(&path), "{}", path);
        }
    }
}

#[test]
fn relaxing_dotenv_still_frees_that_file() {
    let policy = policy(&[(user(), "[[relax]]\nid = \"dotenv\"\nallow = [\"read\"]\n")]).unwrap();
    assert_eq!(denier(&policy, "/a/.env", Read), None);
}

#[rstest]
#[case("a/b ", "/srv/app/a/b")]
#[case(r"a\b\*.key", "/srv/app/a/b/c.key")]
#[case(r"~\.notes", "/home/real/.notes")]
#[case("*.pem, *.key", "/srv/app/a.key")]
#[case("*.pem *.key", "/srv/app/a.pem")]
#[case("a,b", "/srv/app/a,b")]
#[case("$UNSET/a", "/srv/app/$UNSET/a")]
#[case(r"^.*\.pem$", "")]
#[case("a/${KUBECONFIG}", "")]
#[case("~sam/a", "")]
#[case("*.@(pem|key)", "")]
fn a_mistyped_pattern_is_warned_of_and_repaired_if_plain(#[case] pattern: &str, #[case] denied: &str) {
    let policy = policy(&[(project(), &rule(&format!("paths = ['{pattern}']")))]).unwrap();
    assert!(matches!(&policy.warnings[..], [one] if one.starts_with("/srv/app/protected-paths.toml: line 5: ")));
    assert!(denied.is_empty() || denier(&policy, denied, Read).is_some());
}

#[test]
fn sound_patterns_get_no_warning() {
    let paths = r"paths = ['$KUBECONFIG/x', '%KUBECONFIG%/y', '*.{pem,key}', 'My Files/a b', 'a\[1\]', '${UNSET}/a', '~$*.doc']";
    let policy = policy(&[(project(), &rule(paths))]).unwrap();
    assert_eq!(policy.warnings, [""; 0]);
}
