//! Common mistakes in Hermes' own settings.

use crate::agents::report::{Health, Report};
use crate::approvals::Approvals;
use crate::environment::{Environment, SAFE_ROOT_VARIABLE};
use crate::error::Failure;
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
    if super::install::is_outdated(environment)? {
        let advice = "it takes no checkpoints; run `saferoot install hermes` again";
        report.add(Health::Warning, "hermes", format!("the plugin is from an earlier release, so {advice}"));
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
