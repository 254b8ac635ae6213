//! One run of `saferoot hook`: the agent, what its install chose, and the guard that a call gets.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use clap::ValueEnum;

use super::evidence::{Evidence, SPOKEN_PROOF};
use super::session::{Records, Session, command_key, steering_variables};
use super::{private_tmp, project_variables};
use crate::agents::agent::Agent;
use crate::agents::options::{Confine, Options};
use crate::agents::payload::Payload;
use crate::agents::protocol::Tool;
use crate::agents::shell;
use crate::approvals::{Approvals, Checkpointing};
use crate::decision::Access;
use crate::environment::Environment;
use crate::error::{Code, Failure};
use crate::footer;
use crate::guard::own_command::command_words;
use crate::guard::{Guard, GuardBuilder};

pub(crate) struct Hook<'a> {
    pub(crate) agent: &'a dyn Agent,
    options: Options,
    builder: &'a GuardBuilder,
    environment: Environment,
    /// A variable whose value would keep the agent's shell from being confined.
    in_the_way: Option<&'static str>,
    /// Another program than the agent runs its hooks. Its shell is not the agent's, and so is not confined.
    is_borrowed: bool,
    session: Session,
}

impl<'a> Hook<'a> {
    pub(super) fn new(
        agent: &'a dyn Agent,
        builder: &'a GuardBuilder,
        mut environment: Environment,
        mut options: Options,
        payload: &Payload,
    ) -> Result<Self, Failure> {
        let event = payload.hook_event_name.as_str();
        let is_respelt =
            agent.protocol().moment(event).is_some() && agent.protocol().events.iter().all(|it| it.0 != event);
        let is_borrowed = is_respelt || payload.cursor_version.is_some();
        // A caller that asks for a level must not be left to run its command without one.
        let asked = payload.extra["confine"].as_str().and_then(|level| Confine::from_str(level, false).ok());
        options.confine = options.confine.or(asked).filter(|_| !is_borrowed);
        let folder = environment.absolute(payload.folder());
        let known_start = agent.spec().start_folder(&environment, payload);
        let files = agent.spec().project_variable_files(&environment, known_start.as_ref().unwrap_or(&folder));
        let given = environment.clone();
        project_variables::remove(&mut environment, &files);
        let in_the_way = options.level().and_then(|_| variable_in_the_way(agent, &given, &environment));

        let id = payload.parent_agent_id.clone().or_else(|| payload.session_id.clone()).filter(|id| !id.is_empty());
        let start = known_start.clone().unwrap_or(folder);
        let session = Session { id, start, ..Session::default() };
        let mut hook = Self { agent, options, builder, environment, in_the_way, is_borrowed, session };
        // `doctor`'s own call has no session.
        if let Some(evidence) = hook.evidence().filter(|_| hook.session.id.is_some()) {
            evidence.hook_fired();
        }
        if known_start.is_none() && options.project_root {
            hook.recall_start()?;
        }
        let at_start = Environment { cwd: hook.session.start.clone(), ..hook.environment.clone() };
        let given = agent.given_folders(&hook.environment).into_iter().filter(|folder| !folder.is_empty());
        hook.session.given = given.map(|folder| at_start.absolute(folder.as_ref())).filter(|it| it.is_dir()).collect();
        Ok(hook)
    }

    /// Where the agent does not say where a session started, it is where its first call came from.
    fn recall_start(&mut self) -> Result<(), Failure> {
        let Some(id) = &self.session.id else { return Ok(()) };
        let records = self.records()?;
        match records.load(id)? {
            Some(earlier) => self.session.start = earlier.start,
            None => records.save(id, &self.session)?,
        }
        Ok(())
    }

    fn records(&self) -> Result<Records, Failure> {
        Ok(Records::within(&self.own_folder()?))
    }

    /// What the call's tool does, if that is known. Another host's tool may have the same name and other arguments.
    pub(super) fn tool(&self, payload: &Payload) -> Result<Option<Tool>, Failure> {
        let name = payload.tool_name()?;
        let tool = self.agent.tool(name, &payload.tool_input);
        if !self.is_borrowed {
            return Ok(tool);
        }
        Ok(tool.or((name == "Shell").then_some(Tool::Shell)).filter(|tool| payload.parse_intent(*tool).is_ok()))
    }

    /// `None` if the hook was wired up by hand, or is not called by its agent.
    fn evidence(&self) -> Option<Evidence> {
        self.own_folder()
            .ok()
            .filter(|folder| !self.is_borrowed && folder.is_dir())
            .map(|folder| Evidence::within(&folder))
    }

    fn session_name(&self) -> &str {
        self.session.id.as_deref().unwrap_or_default()
    }

    /// After a command: what the model and the user must be told, if its shell never started the sandbox.
    pub(crate) fn escape_alarm(&self, payload: &Payload) -> Option<String> {
        let evidence = self.evidence()?;
        let said = [&payload.tool_response, &payload.error, &payload.extra["result"]];
        if evidence.take_start(&payload.call())? || said.iter().any(|said| said.to_string().contains(SPOKEN_PROOF)) {
            evidence.held(&self.session.start);
            return None;
        }
        if !self.agent.has_run(payload) || payload.checkpointing() == Checkpointing::None {
            return None;
        }
        evidence.escaped(self.session_name(), &self.session.start);
        self.escape_notice()
    }

    /// Set once a command of this session has run with no sandbox.
    pub(crate) fn escape_notice(&self) -> Option<String> {
        self.evidence()?.has_escaped(self.session_name()).then(|| {
            footer::remark(format_args!(
                "NOT CONFINED: {} ran a command without its sandbox, so this session may run no more of them. \
                 The user must run `saferoot setup`, fix what that reports, and restart the agent.",
                self.agent.name()
            ))
        })
    }

    pub(crate) fn refusal_after_escape(&self) -> Option<String> {
        self.escape_notice().map(|notice| format!("{}\n{notice}", footer::remark("NOT RUN.")))
    }

    /// The session, with those of the agent's own places that this call needs.
    fn session_for(&self, payload: &Payload, tool: Option<Tool>, changed: &[PathBuf]) -> Session {
        let places = || self.agent.own_places(&self.environment, &self.session.start, payload);
        let mut scratch: Vec<PathBuf> = match tool {
            Some(Tool::Shell) => places().commands.into_iter().filter(|folder| folder.is_dir()).collect(),
            _ if changed.is_empty() => Vec::new(),
            _ => {
                let (patterns, folder) = (places().file_tools, self.environment.absolute(payload.folder()));
                let absolute = |path: &PathBuf| {
                    if path.starts_with("~") { self.environment.absolute(path) } else { folder.join(path) }
                };
                let paths = changed.iter().map(absolute);
                paths.filter_map(|path| patterns.iter().find_map(|pattern| place_of(pattern, &path))).collect()
            }
        };
        // In a shared temp folder, anyone could have put a link in a place's stead.
        scratch.retain(|place| !place.is_symlink());
        Session { scratch, ..self.session.clone() }
    }

    /// Commands that will be confined get the policy's grants, so those count in the verdict too.
    pub(crate) fn with_grants(&self, guard: &Guard, approvals: Approvals) -> Result<Approvals, Failure> {
        if self.options.level().is_none() {
            return Ok(approvals);
        }
        Ok(approvals.granting(crate::sandbox::grants::by_policy(guard.own_project())?))
    }

    /// What the model must put in front of a command, if nothing else confines it.
    pub(super) fn typed_step(&self) -> Result<Option<String>, Failure> {
        if self.options.level().is_none() {
            return Ok(None);
        }
        let folder = self.own_folder()?;
        let step = || shell::checked_step(&self.agent.script_in_step(&folder), &folder, "");
        self.agent.needs_typed_step(&self.environment, &folder).then(step).transpose()
    }

    pub(crate) fn options(&self) -> Options {
        self.options
    }

    pub(crate) fn own_folder(&self) -> Result<PathBuf, Failure> {
        self.agent.spec().own_folder(&self.environment)
    }

    /// This program, with the roots and policy files that the hook was given.
    pub(crate) fn own_command(&self, guard: &Guard) -> Result<Vec<String>, Failure> {
        let (roots, policies) = self.builder.given();
        let absolute = |path: &PathBuf| self.environment.absolute(path);
        let roots: Vec<_> = roots.map(absolute).collect();
        let policies: Vec<_> = policies.iter().map(absolute).collect();
        Ok(command_words(guard.environment().own_program()?, &roots, &policies))
    }

    /// The session's guard, in the folder where the call's tool will work.
    pub(crate) fn guard(&self, payload: &Payload, tool: Option<Tool>) -> Result<Guard, Failure> {
        let changed = tool.filter(|tool| tool.changes_files()).map(|tool| payload.changed_paths(tool));
        self.guard_for(payload, tool, &changed.unwrap_or_default())
    }

    /// As [`Self::guard`], for an unknown tool.
    pub(super) fn guard_to_change(&self, payload: &Payload, paths: &[PathBuf]) -> Result<Guard, Failure> {
        self.guard_for(payload, None, paths)
    }

    fn guard_for(&self, payload: &Payload, tool: Option<Tool>, changed: &[PathBuf]) -> Result<Guard, Failure> {
        let folder = payload.working_folder(tool)?;
        let build = |session: &Session| {
            session.builder(self.builder, self.options, &self.environment).working_directory(&folder).build()
        };
        let mut session = self.session_for(payload, tool, changed);
        let guard = build(&session)?;
        let Some(temp) = private_tmp::folder_for(&guard, self.options, changed) else {
            return Ok(guard);
        };
        session.scratch.push(temp);
        build(&session)
    }

    /// Leaves the record from which the shell of `command` gets this guard, and returns its key.
    /// `approved` are the paths that a person is about to be asked about.
    pub(crate) fn prepare_shell(
        &self,
        guard: &Guard,
        payload: &Payload,
        command: &str,
        approved: &[(PathBuf, Access)],
    ) -> Result<String, Failure> {
        if let Some(name) = self.in_the_way {
            let cause = format!("the project or the environment sets {name}, so the command would not be confined");
            return Err(Failure::new(Code::Config, cause));
        }
        let key = self.agent.spec().shell_key(guard, self.session_name());
        let variables = Some(steering_variables(&self.environment));
        let (records, session) =
            (self.records()?, Session { variables, ..self.session_for(payload, Some(Tool::Shell), &[]) });
        records.save(&key, &session)?;
        // An earlier question about the same command may have been answered with no.
        if approved.is_empty() {
            records.remove(&command_key(&key, command))?;
        } else {
            records.save(&command_key(&key, command), &Session { approved: approved.to_vec(), ..session })?;
        }
        // Within an outer confinement, a shell is left alone.
        if self.options.has_sandbox() && self.environment.var(shell::INSIDE).is_none() {
            Evidence::within(&self.own_folder()?).await_shell(&payload.call(), &key, command);
        }
        Ok(key)
    }
}

/// `trusted` is what is left of `given` without the project's variables.
fn variable_in_the_way(agent: &dyn Agent, given: &Environment, trusted: &Environment) -> Option<&'static str> {
    if given.var(shell::INSIDE) != trusted.var(shell::INSIDE) {
        return Some(shell::INSIDE);
    }
    let needed = agent.spec().confining_env(&agent.spec().own_folder(trusted).ok()?);
    let differs = |(name, path): &(&str, PathBuf)| given.vars.get(OsStr::new(name)).is_some_and(|value| value != path);
    needed.into_iter().find(differs).map(|(name, _)| name)
}

/// The start of `path` that `pattern` names. A `*` in it stands for one name.
pub(crate) fn place_of(pattern: &Path, path: &Path) -> Option<PathBuf> {
    let mut parts = path.components();
    let matched = |wanted: Component<'_>| {
        parts
            .next()
            .filter(|part| *part == wanted || (wanted.as_os_str() == "*" && matches!(part, Component::Normal(_))))
    };
    pattern.components().map(matched).collect()
}
