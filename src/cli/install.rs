//! `setup`, `install` and `uninstall`: says what will change, and changes it.

use std::path::PathBuf;

use serde_json::json;

use super::globals::Globals;
use super::output::{Exit, Output};
use crate::agents::install::installer::{FileChange, Installer};
use crate::agents::install::setup;
use crate::agents::install::stable_path::StableProgram;
use crate::agents::{Agent, Options, Setup};
use crate::error::{Code, Failure};
use crate::guard::Guard;
use crate::guard::own_command::command_words;
use crate::sandbox::Level;
use crate::settings::user_file;
use crate::text::{one_line, utf8};
use crate::transform::diff;

/// How far the changes that are printed have come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    DryRun,
    Planned,
    Done,
}

pub(super) fn setup(globals: &Globals, is_confirmed: bool, dry_run: bool, out: &mut Output) -> Result<Exit, Failure> {
    let guard = globals.guard()?;
    let agents = setup::agents_in_use(&guard);
    if agents.is_empty() {
        let advice = "start your agent once, or name it: saferoot install AGENT";
        return Err(Failure::new(Code::NotFound, format!("no agent has a settings folder here; {advice}")));
    }
    let (level, cause) = crate::command::sandbox(&guard).best_level();
    let options = Options { no_mask: globals.no_mask, ..setup::best_options(level) };
    let wanted = Setup { command: own_command(&guard, globals)?, options };
    let names: Vec<_> = agents.iter().map(|agent| agent.name()).collect();
    let summary = format!("Found {}.\n{}", names.join(", "), offer(level, cause));
    out.either(&json!({"agents": names, "confinement": level, "message": summary}), &summary);

    // One agent's broken settings do not keep the others unguarded.
    let (mut exit, mut plans) = (Exit::DONE, Vec::new());
    for agent in agents {
        for installer in Installer::for_each_profile(&guard, agent) {
            match installer.and_then(|installer| plan(installer, &wanted, out)) {
                Ok((installer, changes)) => {
                    print_changes(agent, &changes, if dry_run { Stage::DryRun } else { Stage::Planned }, out);
                    plans.push((installer, changes));
                }
                Err(failure) => exit = out.error(&failure.during(agent.name()).into()),
            }
        }
    }
    let grants = if level == Level::None { None } else { plan_grants(&guard, out)? };
    let count: usize = plans.iter().map(|(_, changes)| changes.len()).sum::<usize>() + grants.iter().count();
    if !dry_run {
        if count > 0 && !is_confirmed {
            confirm(out)?;
        }
        if let Some(FileChange { path, old, new }) = grants {
            user_file::replace(&path, old.as_deref(), new)?;
        }
        for (installer, changes) in &plans {
            if let Err(failure) = installer.install(changes) {
                exit = out.error(&failure.into());
            }
        }
    }
    let message = closing(count, dry_run, "Restart any agent that is running.");
    out.either(&json!({"changes": count, "message": message}), message);
    Ok(exit)
}

/// Lists the credentials that this user's programs need.
fn plan_grants(guard: &Guard, out: &mut Output) -> Result<Option<FileChange>, Failure> {
    let (offered, Some(path)) =
        (crate::sandbox::grants::offered(guard.own_project()), guard.own_project().user_policy())
    else {
        return Ok(None);
    };
    if offered.is_empty() {
        return Ok(None);
    }
    let (old, added) = (user_file::read(&path)?, offered.join("\n"));
    let shown = String::from_iter(added.lines().map(|line| format!("\n  {}", one_line(line))));
    let text = format!(
        "Each of these gets its credential, and scripts do not. Add to {}:{shown}",
        one_line(utf8(&path).as_str())
    );
    out.either(&json!({"path": utf8(&path), "grants": offered}), text);
    let new = old.as_ref().map_or(added.clone(), |old| format!("{}\n\n{added}", old.trim_end()));
    // As after `run = { ... }`, where no table can follow.
    crate::text::without_bom(&new)
        .parse::<toml::Table>()
        .map_err(|_| Failure::new(Code::Config, "add the grants above by hand").at(&path))?;
    Ok(Some(FileChange { path, old, new: Some(new) }))
}

fn plan<'a>(
    installer: Installer<'a>,
    wanted: &Setup,
    out: &mut Output,
) -> Result<(Installer<'a>, Vec<FileChange>), Failure> {
    // An install that cannot be read back is replaced whole.
    let earlier = installer.installed().unwrap_or_default();
    let new = setup::carried_over(wanted, earlier.as_ref());
    if new.options.confine != wanted.options.confine {
        out.aside(format_args!("{} keeps the other confinement that you chose for it.", one_line(&installer.name)));
    }
    let changes = installer.plan_install(&new)?;
    Ok((installer, changes))
}

fn offer(level: Level, cause: Option<String>) -> String {
    let effect = match level {
        Level::Full => "Commands cannot write outside the project or read keys, and can load its dotenv files.",
        Level::Writes => {
            "Commands cannot write outside the project or read keys, but no secret in the project is hidden from them."
        }
        Level::None => {
            "Commands are judged before they run, but nothing stops a script. Claude Code and Codex have sandboxes of \
             their own. To give one the policy, run: saferoot install AGENT --confine=agent"
        }
    };
    let cause = cause.map(|cause| format!(" ({})", one_line(&cause))).unwrap_or_default();
    format!(
        "Writes are limited to the project in which a session starts, changes can be undone, and secrets are masked.\n\
         Confinement: {level}{cause}. {effect}"
    )
}

fn confirm(out: &mut Output) -> Result<(), Failure> {
    out.flush();
    out.aside("Make these changes? [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        return Ok(());
    }
    Err(Failure::new(Code::InvalidInput, "nothing was changed; answer y, or pass --yes"))
}

pub(super) fn install(
    globals: &Globals,
    agent: &dyn Agent,
    options: Options,
    dry_run: bool,
    out: &mut Output,
) -> Result<Exit, Failure> {
    let guard = globals.guard()?;
    let installer = Installer::new(&guard, agent)?;
    let new = setup::with_defaults(&guard, Setup { command: own_command(&guard, globals)?, options });
    let (earlier, changes) = (installer.installed().unwrap_or_default(), installer.plan_install(&new)?);
    if !dry_run {
        installer.install(&changes)?;
    }
    for flag in earlier.iter().flat_map(|earlier| setup::dropped(earlier, &new)) {
        out.aside(format_args!("The earlier install had {}, and this one does not.", one_line(&flag)));
    }
    print_changes(agent, &changes, if dry_run { Stage::DryRun } else { Stage::Done }, out);
    let message = closing(changes.len(), dry_run, "Restart the agent. Then check with `saferoot doctor`.");
    out.either(&json!({"agent": agent.name(), "changes": changes.len(), "message": message}), message);
    Ok(Exit::DONE)
}

/// With no agent, from all of them.
pub(super) fn uninstall(
    globals: &Globals,
    agent: Option<&dyn Agent>,
    dry_run: bool,
    out: &mut Output,
) -> Result<Exit, Failure> {
    let guard = globals.guard()?;
    // `HERMES_HOME` names one profile.
    let is_narrowed = agent.is_some() && guard.environment().var("HERMES_HOME").is_some();
    let (mut exit, mut count) = (Exit::DONE, 0);
    for agent in agent.map_or_else(|| Vec::from_iter(setup::agents_with_a_folder(&guard)), |agent| vec![agent]) {
        for installer in
            Installer::for_each_profile(&guard, agent).into_iter().take(if is_narrowed { 1 } else { usize::MAX })
        {
            let remove = |installer: Installer<'_>| {
                let changes = installer.plan_uninstall()?;
                if !dry_run {
                    installer.uninstall(&changes)?;
                }
                Ok(changes)
            };
            match installer.and_then(remove) {
                Ok(changes) => {
                    print_changes(agent, &changes, if dry_run { Stage::DryRun } else { Stage::Done }, out);
                    count += changes.len();
                }
                Err(failure) => exit = out.error(&failure.into()),
            }
        }
    }
    if exit == Exit::DONE || count > 0 {
        let message = closing(count, dry_run, "Restart the agent to finish.");
        out.either(&json!({"agent": agent.map(Agent::name), "changes": count, "message": message}), message);
    }
    Ok(exit)
}

/// This program with the same roots and policy files, as it can be run from anywhere.
fn own_command(guard: &Guard, globals: &Globals) -> Result<Vec<String>, Failure> {
    let resolved = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| guard.own_project().resolved(path)));
    Ok(command_words(StableProgram::of(guard)?.path(), &resolved(&globals.root), &resolved(&globals.policy)))
}

fn closing(changes: usize, dry_run: bool, next_step: &str) -> &str {
    match (changes, dry_run) {
        (0, _) => "Nothing to change.",
        (_, true) => "Dry run: nothing was changed.",
        (_, false) => next_step,
    }
}

fn print_changes(agent: &dyn Agent, changes: &[FileChange], stage: Stage, out: &mut Output) {
    let (agent, dry_run) = (agent.name(), stage == Stage::DryRun);
    for change in changes {
        let path = utf8(&change.path);
        let (verb, action) = match (&change.old, &change.new) {
            (_, None) => ("delete", "deleted"),
            (None, _) => ("create", "created"),
            _ => ("edit", "edited"),
        };
        let shown = one_line(path.as_str());
        let text = match stage {
            Stage::DryRun => format!("would have {action} {shown}"),
            Stage::Planned => format!("{agent}: {verb} {shown}"),
            Stage::Done => format!("{action} {shown}"),
        };
        out.either(&json!({"agent": agent, "path": path, "action": action, "dry_run": dry_run}), text);
        if dry_run && !out.json && !matches!(path.extension(), Some("py" | "js")) {
            print_changed_lines(change, out);
        }
    }
}

/// The lines around them are left out, since they may hold keys.
fn print_changed_lines(change: &FileChange, out: &mut Output) {
    let [old, new] = [&change.old, &change.new].map(|text| text.as_deref().unwrap_or_default().as_bytes());
    for line in diff::unified("", old, "", new).lines().skip(2).filter(|line| line.starts_with(['+', '-'])) {
        out.line(format_args!("  {line}"));
    }
}
