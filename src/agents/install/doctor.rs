//! `doctor`: what is in force, and proof that each installed guard fires.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use super::installer::Installer;
use super::setup;
use crate::agents::agent::Agent;

use crate::agents::hook_settings::needs_install;

use crate::agents::options::Setup;
use crate::agents::own_sandbox::Limits;
use crate::agents::probe::Probe;
use crate::agents::report::{Health, Report};
use crate::environment::SAFE_ROOT_VARIABLE;
use crate::error::{At, Code, Failure};
use crate::guard::Guard;
use crate::history::LogFilter;
use crate::policy::FILE_NAME;
use crate::sandbox::Level;
use crate::settings::added_roots;
use crate::text::utf8;

/// A file's time lags the clock by which an agent stamps its calls.
const CLOCK_SLACK: Duration = Duration::from_millis(100);

/// Files in which users tell one agent or another what to keep out of.
const IGNORE_FILES: [&str; 14] = [
    ".agentignore",
    ".aiderignore",
    ".aiexclude",
    ".aiignore",
    ".claudeignore",
    ".clineignore",
    ".codeiumignore",
    ".codexignore",
    ".continueignore",
    ".copilotignore",
    ".cursorignore",
    ".geminiignore",
    ".qwenignore",
    ".rooignore",
];

pub(crate) fn examine(guard: Result<Guard, Failure>) -> Report {
    let mut report = Report::default();
    let guard = match guard {
        Ok(guard) => guard,
        Err(failure) => {
            report.add(Health::Problem, "policy", failure);
            return report;
        }
    };
    policy(&guard, &mut report);
    report.check("journal", |report| {
        crate::sandbox::require_journal()?;
        guard.log(&LogFilter::new().limit(1))?;
        let folder = utf8(&guard.environment().state_folder()?);
        match guard.history().damage()? {
            Some(damage) => report.add(Health::Problem, "journal", format!("{folder}: {damage}")),
            None => report.add(Health::Ok, "journal", folder),
        }
        Ok(())
    });
    let (best, cause) = crate::command::sandbox(&guard).best_level();
    match (best, cause) {
        (level, None) => report.add(Health::Ok, "confinement", format!("the best level here is {level}")),
        (level, Some(cause)) => {
            report.add(Health::Warning, "confinement", format!("the best level here is {level}: {cause}"))
        }
    }
    report.check("confinement", |report| {
        for fault in crate::sandbox::grants::ineffective(guard.own_project())? {
            report.add(Health::Warning, "confinement", fault);
        }
        Ok(())
    });
    let mut setups = Vec::new();
    for agent in setup::agents_with_a_folder(&guard) {
        let mut installs = Vec::new();
        for installer in Installer::for_each_profile(&guard, agent) {
            let mut installed = None;
            let topic = installer.as_ref().map_or(agent.name().to_owned(), |installer| installer.name.clone());
            report.check(&topic, |report| {
                let installer = installer?;
                installed = installer.installed()?;
                installed.as_ref().map_or(Ok(()), |setup| installation(&guard, &installer, setup, best, report))
            });
            installs.push((topic, installed));
        }
        let is_guarded_somewhere = installs.iter().any(|(_, installed)| installed.is_some());
        for (topic, _) in &installs {
            if report.0.iter().any(|found| found.topic == *topic) {
                continue;
            }
            if is_guarded_somewhere {
                report.add(Health::Warning, topic, "this profile is not guarded; run `saferoot setup`");
            } else {
                report.add(Health::Ok, topic, "not installed");
            }
        }
        report.check(agent.name(), |report| agent.examine(&guard, installs[0].1.as_ref(), report));
        setups.extend(installs.into_iter().filter_map(|(_, installed)| installed));
    }
    if guard.roots().is_empty() && (setups.is_empty() || !setups.iter().all(Setup::has_root)) {
        let advice = format!("run `saferoot setup`, install with --root, or set {SAFE_ROOT_VARIABLE}");
        report.add(Health::Warning, "root", format!("none is set here, so only the rules limit writes; {advice}"));
    }
    report
}

fn policy(guard: &Guard, report: &mut Report) {
    for roots in guard.roots() {
        for folder in &roots.exact {
            report.root(folder, &roots.source);
        }
    }
    report.check("root", |report| {
        for folder in added_roots::of(guard.own_project().top(), guard.environment())? {
            let (health, note) = if added_roots::is_in_force(&folder) {
                (Health::Ok, "")
            } else {
                (Health::Warning, " is gone, or now a link")
            };
            report.add(health, "root", format!("{} (added to this project by `saferoot allow`){note}", utf8(&folder)));
        }
        Ok(())
    });
    let files: String = guard.own_project().policy().files.iter().map(|file| format!(", {}", utf8(file))).collect();
    report.add(Health::Ok, "policy", format!("{} rules from: built in{files}", guard.rules().len()));
    for warning in &guard.own_project().policy().warnings {
        report.add(Health::Warning, "policy", warning);
    }
    for ignored in guard.own_project().policy().untrusted() {
        report.add(Health::Warning, "policy", ignored);
    }
    report.check("policy", |_| crate::approvals::Approvals::new(guard).check_policy());
    unused_ignore_files(guard, report);
}

fn unused_ignore_files(guard: &Guard, report: &mut Report) {
    let roots = guard.roots().iter().flat_map(|roots| &roots.exact);
    let folders: BTreeSet<_> = roots.chain([&guard.environment().cwd]).collect();
    let used: Vec<_> =
        guard.own_project().policy().files.iter().map(|file| guard.own_project().resolved(file)).collect();
    for (folder, name) in folders.into_iter().flat_map(|folder| IGNORE_FILES.map(|name| (folder, name))) {
        let path = folder.join(name);
        if path.is_file() && !used.contains(&guard.own_project().resolved(&path)) {
            let advice = format!("to enforce it, give a rule in the {FILE_NAME} beside it paths_from = {name:?}");
            report.add(Health::Warning, "policy", format!("no rule uses {}; {advice}", utf8(&path)));
        }
    }
}

fn installation(
    guard: &Guard,
    installer: &Installer<'_>,
    setup: &Setup,
    best: Level,
    report: &mut Report,
) -> Result<(), Failure> {
    let (agent, name) = (installer.agent, &installer.name);
    let (program, settings) = (setup.program(), installer.settings());
    if !Path::new(program).is_file() {
        let fault = format!("the binary has moved: {program} does not exist, so every guarded call is blocked");
        return Err(needs_install(&fault));
    }
    for root in setup.values("--root") {
        report.root(Path::new(root), &format!("the {name} install"));
    }
    installer.require_as_written(setup)?;
    agent.require_running(guard, &settings, setup)?;
    let mut confine = setup.options.level();
    if setup.options.or_weaker && best == Level::Writes {
        confine = Some(best);
    }
    if let Some(level) = confine.filter(|level| *level != Level::None && ![Level::Full, *level].contains(&best)) {
        return Err(needs_install(&format!(
            "confinement level {level} cannot be had here, so every command is refused"
        )));
    }
    if !refuses(agent, setup)? {
        return Err(needs_install("the installed guard did not refuse a test call"));
    }
    let seen = last_seen(installer)?;
    let confine = confine.filter(|level| *level != Level::None);
    let otherwise = if setup.options.is_by_agent() { "confined by its own sandbox" } else { "not confined" };
    let shell = confine.map_or(otherwise.to_owned(), |level| format!("confined at level {level}"));
    report.add(Health::Ok, name, format!("installed, and it refused a test call; commands are {shell}; {seen}"));
    if setup.options.is_by_agent() {
        report.add(Health::Warning, name, Limits::of(guard, setup).lacks());
    }
    Ok(())
}

/// Fails if the agent has been seen to work without the guard, whatever its settings say.
fn last_seen(installer: &Installer<'_>) -> Result<String, Failure> {
    let (agent, evidence) = (installer.agent, installer.evidence());
    let fault = |text: String| Err(Failure::new(Code::Config, text));
    let advice = "Look for what in its version, flags or settings does that, run `saferoot setup`, and restart it";
    if let Some((time, folder)) = evidence.open_escape() {
        return fault(format!("at {} it ran a command in {folder} that was not confined. {advice}", local_time(time)));
    }
    let seen = evidence
        .last_seen()
        .map_or("not seen yet".to_owned(), |time| format!("last seen guarded at {}", local_time(time)));
    let records = agent.data_folder(&installer.environment)?;
    let unheard =
        evidence.accounted_until().and_then(|time| agent.spec().activity.call_after(&records, time + CLOCK_SLACK));
    match unheard {
        Some(time) => fault(format!("at {} it used a tool, and no hook fired ({seen}). {advice}", local_time(time))),
        None => Ok(seen),
    }
}

fn local_time(time: SystemTime) -> String {
    let time = jiff::Timestamp::try_from(time).unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::system());
    format!("{} {:.0}", time.date(), time.time())
}

fn refuses(agent: &dyn Agent, setup: &Setup) -> Result<bool, Failure> {
    let program = setup.program();
    let probe = Probe::new()?;
    let payload = (agent.spec().test_call)(utf8(&probe.file()).as_str());
    let mut command = agent.protocol().windows_hook_shell.here().command(&setup.words("hook", agent.name()));
    command.env("SAFEROOT_STATE_DIR", probe.folder()).env("XDG_CONFIG_HOME", probe.folder());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().at(program)?;
    if let Some(mut stdin) = child.stdin.take() {
        // A program that does not read its input has not refused, which the answer shows.
        let _ = stdin.write_all(payload.to_string().as_bytes());
    }
    Ok(Probe::is_refused_in(&child.wait_with_output()?.stdout))
}
