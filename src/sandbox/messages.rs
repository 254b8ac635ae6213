//! The lines that say what confinement did to a command, each with the way to allow it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::diagnose::Cause;
use super::git::stale::Stale;
use super::notice::Notice;
use crate::approvals::is_never_lifted;
use crate::decision::Access;
use crate::project::Project;
use crate::resolve::Expect;
use crate::text::{listed, shell_words, shortened, utf8};

const MOST_NAMED: usize = 8;

fn policy_file(project: &Project) -> String {
    crate::resolve::user_policy(project.environment())
        .map_or_else(|| "the user's policy".to_owned(), |path| utf8(&path).into_string())
}

/// From the working directory, if it lies beneath.
fn shown(project: &Project, path: &Path) -> String {
    let inner = path.strip_prefix(project.cwd()).ok().filter(|inner| !inner.as_os_str().is_empty());
    let text = utf8(inner.unwrap_or(path)).into_string();
    if text.starts_with(['-', '~']) { format!("./{text}") } else { text }
}

/// The start of a command line that opens these paths.
fn run_with<'a>(project: &Project, access: Access, paths: impl IntoIterator<Item = &'a Path>) -> String {
    let flags = paths.into_iter().flat_map(|path| [format!("--allow-{access}"), shown(project, path)]);
    shell_words(&Vec::from_iter(["saferoot", "run"].map(str::to_owned).into_iter().chain(flags)))
}

fn in_policy(project: &Project, setting: impl Display) -> String {
    format!("put {setting} under [run] in {}", policy_file(project))
}

fn setting(access: Access, path: &Path) -> String {
    format!("{access} = [{}]", toml::Value::from(utf8(path).into_string()))
}

/// How to open a folder to every command.
fn for_good(project: &Project, folder: &Path) -> String {
    let by_policy = in_policy(project, setting(Access::Write, folder));
    if crate::policy::roots::how_to_add(project.resolver().roots()).is_empty() {
        return by_policy;
    }
    format!("run `saferoot allow {}`, {by_policy}", shell_words(&[utf8(folder).into_string()]))
}

pub(super) fn for_cause(project: &Project, cause: &Cause) -> Notice {
    Notice::remark(match cause {
        Cause::Outside { path, folder } => {
            let first = if folder.exists() { String::new() } else { format!("first make {}, and then ", utf8(folder)) };
            format!(
                "confinement kept the command from writing {}, which is outside the safe roots. \
                 To allow it, the user can {first}{}, or use once: {} -- COMMAND",
                utf8(path),
                for_good(project, folder),
                run_with(project, Access::Write, [folder.as_path()]),
            )
        }
        Cause::Covered { path, access } => for_covered(project, path, *access),
        Cause::Pinned { folder, holds } => format!(
            "confinement kept the command from moving or removing {}, which holds the protected {}. \
             To allow it, the user can use: {} -- COMMAND",
            shown(project, folder),
            shown(project, holds),
            run_with(project, Access::Write, [folder.as_path()]),
        ),
        Cause::Lacked(need) => {
            let narrow = need.program.as_ref().map(|program| {
                format!("run `saferoot setup`, which grants it to {program} on a line with no script or hook. For every command, they can ")
            });
            format!(
                "confinement hides {}, which this command may need. To allow it, the user can {}{}.",
                need.hidden,
                narrow.unwrap_or_default(),
                in_policy(project, &need.grant)
            )
        }
        Cause::Socket(path) => format!(
            "confinement kept the command from connecting to the socket {}. To allow it, the user can {}.",
            utf8(path),
            in_policy(project, format_args!("sockets = [{}]", toml::Value::from(utf8(path).into_string())))
        ),
        Cause::SomeSocket => format!(
            "the error names no path. Confinement closes the sockets outside the safe roots, and to allow one, the user can {}.",
            in_policy(project, r#"sockets = ["PATH"]"#)
        ),
        Cause::MissingCache(folder) => format!(
            "confinement lets a tool write its cache only once that exists. The user can use: {}",
            shell_words(&["mkdir".to_owned(), "-p".to_owned(), utf8(folder).into_string()])
        ),
        Cause::OwnSandbox => "under confinement a program cannot set up a sandbox of its own. Switch that one off, as \
            Chromium's --no-sandbox does, or the user can use: saferoot run --confine none -- COMMAND"
            .to_owned(),
        Cause::NoPrivileges => {
            "confinement takes away root's power over other users' files. To allow it, the user can \
            run the agent as their owner, or use: saferoot run --confine none -- COMMAND"
                .to_owned()
        }
        Cause::SomeWrite => format!(
            "confinement lets the command write only in the safe roots. To allow another folder, the user can {}.",
            in_policy(project, r#"write = ["FOLDER"]"#)
        ),
    })
}

fn for_covered(project: &Project, path: &Path, access: Access) -> String {
    let decision = project.resolver().check(path, access, Expect::Anything);
    let rule = decision.protecting_rule();
    let remedy = match rule {
        Some(rule) if is_never_lifted(rule) => "Nothing allows that".to_owned(),
        _ if decision.locked => format!("To allow it, the user can {}", in_policy(project, setting(access, path))),
        _ => format!("To allow it, the user can use: {} -- COMMAND", run_with(project, access, [path])),
    };
    let verb = if access == Access::Read { "reading" } else { "changing" };
    let rule = rule.map(|rule| format!(" (rule {rule})")).unwrap_or_default();
    format!("confinement kept the command from {verb} {}{rule}. {remedy}", shown(project, path))
}

pub(super) fn dotenv_is_hidden(project: &Project, file: &Path) -> Notice {
    Notice::remark(format_args!(
        "{} is hidden, so programs do not get its local values. To give programs those, the user can leave out \
         `--hide-dotenv`, and `dotenv = false` under [run] in the policy.",
        shown(project, file),
    ))
}

pub(super) fn local_values_staged(project: &Project, file: &Path) -> Notice {
    Notice::remark(format_args!(
        "STAGED: git's index now holds the local values of {}, and a commit may too. Do not push, and tell the user.",
        shown(project, file)
    ))
}

pub(super) fn local_values_restored(project: &Project, file: &Path) -> Notice {
    Notice::remark(format_args!("git reset {}, and its local values were put back.", shown(project, file)))
}

/// The names of git's settings, for a line.
pub(super) fn keys(project: &Project, keys: &[String]) -> String {
    project.masker().mask_text(&listed(keys.iter().map(|key| shortened(key, 100).into_owned()), MOST_NAMED))
}

pub(super) fn dropped_keys(project: &Project, config: &Path, keys: &[String]) -> Notice {
    Notice::remark(format_args!(
        "NOT SAVED in {}: {}. Confinement keeps only the git settings that are known to start no program. \
         To allow it, the user can use: {} -- COMMAND",
        shown(project, config),
        self::keys(project, keys),
        run_with(project, Access::Write, [config]),
    ))
}

pub(super) fn config_not_saved(project: &Project, config: &Path, cause: impl Display) -> Notice {
    Notice::remark(format_args!("NOT SAVED: the command's changes to {}, since {cause}", shown(project, config)))
}

pub(super) fn config_not_checked(project: &Project, config: &Path, cause: impl Display) -> Notice {
    Notice::remark(format_args!(
        "{} could not be checked for settings that start programs: {cause}",
        shown(project, config)
    ))
}

pub(super) fn link_restored(project: &Project, link: &Path) -> Notice {
    Notice::remark(format_args!(
        "{} was put back, since the command made it lead git to settings that are not protected.",
        shown(project, link)
    ))
}

pub(super) fn stuck_removal(project: &Project, tree: &Path, obstacle: &Path) -> String {
    format!(
        "git would remove only part of {}, since {} is protected. To allow it, the user can use: {} -- COMMAND",
        shown(project, tree),
        shown(project, obstacle),
        run_with(project, Access::Write, [tree])
    )
}

pub(super) fn removal_outside(project: &Project, tree: &Path) -> String {
    format!(
        "git would remove only part of {}, since the folder around it is outside the safe roots. \
         The user can remove it, or use: saferoot run --confine none -- COMMAND",
        shown(project, tree)
    )
}

pub(super) fn left_in_temp(files: &[PathBuf]) -> Notice {
    let names = listed(files.iter().map(|file| utf8(file).into_string()), MOST_NAMED);
    Notice::remark(format_args!("the command has a /tmp of its own. Outside it, what it left there is at: {names}"))
}

pub(super) fn stale_files(project: &Project, files: &[Stale]) -> Notice {
    let mend = |file: &Stale| {
        let (path, top) = (shown(project, &file.path), utf8(&file.top).into_string());
        let words = match &file.source {
            None => vec!["rm", &path],
            Some(commit) if file.top == project.environment().cwd => vec!["git", "checkout", commit, "--", &path],
            Some(commit) => vec!["git", "-C", &top, "checkout", commit, "--", file.path.to_str().unwrap_or_default()],
        };
        shell_words(&Vec::from_iter(words.into_iter().map(str::to_owned)))
    };
    let named = &files[..files.len().min(MOST_NAMED)];
    let script = Vec::from_iter(named.iter().map(mend)).join(" && ");
    // A new file needs the protected folder that it goes in.
    let opened = Vec::from_iter(
        named.iter().filter_map(|file| file.path.ancestors().find(|path| path.exists())).map(PathBuf::from),
    );
    Notice::remark(format_args!(
        "STALE: git moved to another commit, and confinement kept it from updating {}. A `commit -a` would take back \
         that commit's change. To finish, the user can use: {} -- {}",
        listed(files.iter().map(|file| shown(project, &file.path)), MOST_NAMED),
        run_with(project, Access::Write, opened.iter().map(PathBuf::as_path)),
        shell_words(&[script]),
    ))
}
