//! `doctor`: what is in force, and proof that each installed guard fires.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::agent::Agent;
use super::hook_settings::needs_install;
use super::known::AGENTS;
use super::report::{Health, Report};
use crate::environment::SAFE_ROOT_VARIABLE;
use crate::error::{At, Failure};
use crate::guard::{Guard, LogFilter};
use crate::policy::FILE_NAME;
use crate::text::utf8;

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
        crate::run::require_journal()?;
        guard.log(&LogFilter::new().limit(1))?;
        report.add(Health::Ok, "journal", utf8(guard.journal_folder()?));
        Ok(())
    });
    match crate::run::best_level(&guard) {
        (level, None) => report.add(Health::Ok, "confinement", format!("the best level here is {level}")),
        (level, Some(cause)) => {
            report.add(Health::Warning, "confinement", format!("the best level here is {level}: {cause}"))
        }
    }
    report.check("confinement", |report| {
        for fault in crate::run::ineffective_grants(&guard)? {
            report.add(Health::Warning, "confinement", fault);
        }
        Ok(())
    });
    for &agent in AGENTS {
        report.check(agent.name(), |report| agent.examine(&guard, report));
        report.check(agent.name(), |report| installation(agent, &guard, report));
    }
    report
}

fn policy(guard: &Guard, report: &mut Report) {
    for roots in guard.roots() {
        for folder in &roots.exact {
            report.root(folder, &roots.source);
        }
    }
    if guard.roots().is_empty() {
        let advice = format!("set {SAFE_ROOT_VARIABLE} or install with --root");
        report.add(Health::Warning, "root", format!("none is set here, so only the rules limit writes; {advice}"));
    }
    let files: String = guard.policy_files().iter().map(|file| format!(", {}", utf8(file))).collect();
    report.add(Health::Ok, "policy", format!("{} rules from: built in{files}", guard.rules().len()));
    for warning in guard.policy_warnings() {
        report.add(Health::Warning, "policy", warning);
    }
    for ignored in guard.untrusted_policies() {
        report.add(Health::Warning, "policy", ignored);
    }
    report.check("policy", |_| crate::approvals::Approvals::new(guard).check_policy());
    unused_ignore_files(guard, report);
}

fn unused_ignore_files(guard: &Guard, report: &mut Report) {
    let roots = guard.roots().iter().flat_map(|roots| &roots.exact);
    let folders: BTreeSet<_> = roots.chain([&guard.environment().cwd]).collect();
    let used: Vec<_> = guard.policy_files().iter().map(|file| guard.resolved(file)).collect();
    for (folder, name) in folders.into_iter().flat_map(|folder| IGNORE_FILES.map(|name| (folder, name))) {
        let path = folder.join(name);
        if path.is_file() && !used.contains(&guard.resolved(&path)) {
            let advice = format!("to enforce it, give a rule in the {FILE_NAME} beside it paths_from = {name:?}");
            report.add(Health::Warning, "policy", format!("no rule uses {}; {advice}", utf8(&path)));
        }
    }
}

fn installation(agent: &dyn Agent, guard: &Guard, report: &mut Report) -> Result<(), Failure> {
    let command = agent.installed_command(guard)?.unwrap_or_default();
    let Some((program, flags)) = command.split_first() else {
        report.add(Health::Ok, agent.name(), "not installed");
        return Ok(());
    };
    if !Path::new(program).is_file() {
        let fault = format!("the binary has moved: {program} does not exist, so every guarded call is blocked");
        return Err(needs_install(agent.protocol(), &fault));
    }
    for pair in flags.windows(2).filter(|pair| pair[0] == "--root") {
        report.root(Path::new(&pair[1]), &format!("the {} install", agent.name()));
    }
    if !refuses(agent, program, flags)? {
        return Err(needs_install(agent.protocol(), "the installed guard did not refuse a test call"));
    }
    report.add(Health::Ok, agent.name(), "installed, and it refused a test call");
    Ok(())
}

/// Asks the installed program about a key that does not exist. Its journal is a scratch one.
fn refuses(agent: &dyn Agent, program: &str, flags: &[String]) -> Result<bool, Failure> {
    let scratch = tempfile::tempdir()?;
    let payload = agent.test_call(utf8(&scratch.path().join(".ssh/id_probe")).as_str());
    let mut command = Command::new(program);
    command.args(flags).args(["hook", agent.name()]).env("SAFEROOT_STATE_DIR", scratch.path());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().at(program)?;
    if let Some(mut stdin) = child.stdin.take() {
        // A program that does not read its input has not refused, which the answer shows.
        let _ = stdin.write_all(payload.to_string().as_bytes());
    }
    Ok(String::from_utf8_lossy(&child.wait_with_output()?.stdout).contains("protected by rule ssh"))
}
