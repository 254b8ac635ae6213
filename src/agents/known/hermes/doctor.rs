//! Common mistakes in Hermes' own settings, and a trial of the plugin in Hermes' own Python.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::agents::probe::Probe;
use crate::agents::report::{Health, Report};
use crate::approvals::Approvals;
use crate::environment::{Environment, SAFE_ROOT_VARIABLE};
use crate::error::{At, Code, Failure};
use crate::guard::Guard;
use crate::secrets::secret_settings;
use crate::settings::approvals::{ApprovalMode, is_on};
use crate::settings::{hermes, user_file};
use crate::text::utf8;
use crate::transform::dotenv;

const YOLO_VARIABLE: &str = "HERMES_YOLO_MODE";

pub(super) fn examine(guard: &Guard, report: &mut Report) -> Result<(), Failure> {
    let environment = guard.environment();
    let settings = Approvals::new(guard).settings()?;
    let dotenv_path = hermes::home(environment)?.join(".env");
    let dotenv = user_file::read(&dotenv_path)?.unwrap_or_default();
    let stored = |name: &str| dotenv::get(dotenv.as_bytes(), name);
    if let Some(root) = stored(SAFE_ROOT_VARIABLE) {
        stored_root(environment, utf8(&dotenv_path).as_str(), &root, report);
    }
    let with_stored_yolo = environment.clone().with_var(YOLO_VARIABLE, stored(YOLO_VARIABLE).unwrap_or_default());
    if is_on(environment, YOLO_VARIABLE)
        || is_on(&with_stored_yolo, YOLO_VARIABLE)
        || settings.mode == ApprovalMode::Off
    {
        let warning = "YOLO is on (HERMES_YOLO_MODE or approvals.mode: off), \
            so dangerous commands run unasked; denials still hold";
        report.add(Health::Warning, "approvals", warning);
    }
    for doubt in settings.doubts() {
        report.add(Health::Warning, "approvals", doubt);
    }
    let backend = settings.backend(environment);
    let name = &backend.name;
    if backend.has_host_mounts {
        let effect = "commands reach this machine's files, and paths are judged by name only";
        report.add(Health::Warning, "backend", format!("{name} has host mounts: {effect}"));
    } else if !backend.is_local() {
        let effect = "paths are judged by name only, and writes are not verified";
        report.add(Health::Warning, "backend", format!("on {name}, {effect}"));
    }
    for key in secret_settings("", &settings.document) {
        let advice = "agents can read that file; move it to Hermes' .env";
        report.add(Health::Warning, "secrets", format!("config.yaml holds a key at {key}, and {advice}"));
    }
    Ok(())
}

fn stored_root(environment: &Environment, file: &str, root: &str, report: &mut Report) {
    if environment.text(SAFE_ROOT_VARIABLE) == Some(root) {
        return;
    }
    let status = if environment.var(SAFE_ROOT_VARIABLE).is_some() { Health::Problem } else { Health::Warning };
    let message =
        format!("{file} sets {SAFE_ROOT_VARIABLE} differently, to {root:?}, and inside Hermes that value wins");
    report.add(status, "root", message);
    for folder in environment.clone().with_var(SAFE_ROOT_VARIABLE, root).paths(SAFE_ROOT_VARIABLE) {
        report.root(&folder, "Hermes' .env");
    }
}

/// Loads the plugin as Hermes does, and has it read a key that does not exist.
const TRIAL: &str = "\
import importlib.util, sys
folder, key = sys.argv[1:]
spec = importlib.util.spec_from_file_location('saferoot_plugin', folder + '/__init__.py')
plugin = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(plugin)
print(plugin.examine(key))
";

/// The interpreter of the `hermes` on the path, or that of Hermes' own installer.
fn find_python(environment: &Environment) -> Option<PathBuf> {
    let program =
        environment.paths("PATH").into_iter().find_map(|folder| dunce::canonicalize(folder.join("hermes")).ok());
    let named = program.as_deref().and_then(|program| {
        let text = user_file::read(program).ok()??;
        let interpreter = PathBuf::from(text.lines().next()?.strip_prefix("#!")?.split_whitespace().next()?);
        interpreter.file_name()?.to_str()?.starts_with("python").then_some(interpreter)
    });
    let beside = program
        .filter(|program| program.with_file_name("activate").exists())
        .map(|program| program.with_file_name("python"));
    let homes = environment.hermes_homes();
    let installers = homes
        .iter()
        .flat_map(|home| ["venv", ".venv"].map(|name| home.join("hermes-agent").join(name).join("bin/python")));
    [environment.path("HERMES_PYTHON"), named, beside]
        .into_iter()
        .flatten()
        .chain(installers)
        .find(|python| python.is_file())
}

pub(super) fn try_plugin(environment: &Environment, own_folder: &Path, report: &mut Report) -> Result<(), Failure> {
    let Some(python) = find_python(environment) else {
        report.add(
            Health::Warning,
            "hermes",
            "Hermes' Python was not found, so the plugin was not tried in it; set HERMES_PYTHON",
        );
        return Ok(());
    };
    let probe = Probe::new()?;
    let mut command = Command::new(&python);
    command.args(["-B", "-c", TRIAL]).arg(own_folder).arg(probe.file());
    // Importing Hermes makes files in its home.
    command.env("HERMES_HOME", probe.folder().join("hermes"));
    command.env("SAFEROOT_STATE_DIR", probe.folder()).env("XDG_CONFIG_HOME", probe.folder());
    let ran = command.current_dir(probe.folder()).stdin(Stdio::null()).output().at(&python)?;
    if !Probe::is_refused_in(&ran.stdout) {
        let stderr = String::from_utf8_lossy(&ran.stderr);
        let cause = stderr.lines().last().unwrap_or("it did not refuse a test call");
        return Err(Failure::new(
            Code::Config,
            format!("the plugin fails in Hermes' Python, so calls are blocked: {cause}"),
        )
        .at(python));
    }
    report.add(Health::Ok, "hermes", format!("the plugin works in {}", utf8(&python)));
    Ok(())
}
