//! The terms in which an agent's hook protocol is described.

use serde_json::{Value, json};

/// The status by which every known agent takes a hook to block the call.
pub(super) const BLOCKING_EXIT: u8 = 2;
/// Claude Code cuts a hook's text at 10,000 characters.
pub(super) const MAX_MESSAGE_BYTES: usize = 9000;

/// When a hook fires.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Before,
    After,
    /// After a reply's calls, for those that failed before any other hook saw them.
    BatchEnd,
    TurnEnd,
    /// The user has sent a message. An agent that was stopped never said that its turn had ended.
    Prompt,
}

/// The shell in which an agent starts its hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookShell {
    /// `sh` or bash, which is Git's on Windows.
    Posix,
    PowerShell,
    /// The same, for an agent that takes cmd unless the hook's `shell` says so.
    NamedPowerShell,
    /// A plugin of ours starts the program itself.
    None,
}

/// What a tool does, which says how to read its arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tool {
    Read,
    /// Reads a list of paths and globs.
    ReadMany,
    Search,
    Write,
    Edit,
    /// A list of edits, or a change that its arguments do not spell out.
    EditMany,
    Patch,
    Shell,
}

impl Tool {
    pub(super) fn changes_files(self) -> bool {
        matches!(self, Self::Write | Self::Edit | Self::EditMany | Self::Patch)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Habit {
    /// A whole-file write keeps the file's BOM.
    KeepsBom,
    /// A whole-file write keeps CRLF.
    KeepsCrlf,
    /// An edit that deletes text deletes the line break after it too.
    DeletesLineBreak,
    /// A patch ends the file's last line.
    EndsLastLine,
    /// A formatter may go over any file that was changed.
    Reformats,

    /// It reports each tool's result as a prompt with no text.
    PromptsAfterTools,
    /// It puts the content of a file into a prompt that names it after an `@`.
    AttachesFiles,
}

pub(crate) struct Protocol {
    /// As in `saferoot hook NAME`.
    pub(crate) name: &'static str,
    /// The events that saferoot acts on. The one before a tool comes first.
    pub(crate) events: &'static [(&'static str, Moment)],
    /// The tools that touch files or run commands.
    pub(crate) tools: &'static [(&'static str, Tool)],
    /// A hook's time limit, in the unit of the agent's settings.
    pub(crate) timeout: u64,
    pub(crate) windows_hook_shell: HookShell,
    /// Whether its settings may hold comments.
    pub(crate) takes_comments: bool,
    /// Where an answer puts new arguments for a call, if the agent needs any.
    pub(crate) rewrite: Option<Rewrite>,
}

/// An agent whose calls are rewritten also gets its commands confined that way, by a step in front of each.
pub(crate) type Rewrite = fn(answer: &mut Value, input: Value);

impl Protocol {
    /// A host that borrows another's hooks may spell its events in another case.
    pub(super) fn moment(&self, event: &str) -> Option<Moment> {
        self.events.iter().find(|(name, _)| name.eq_ignore_ascii_case(event)).map(|(_, moment)| *moment)
    }

    pub(super) fn tool(&self, tool: &str) -> Option<Tool> {
        self.tools.iter().find(|(name, _)| *name == tool).map(|(_, tool)| *tool)
    }

    pub(super) fn first_event(&self) -> &'static str {
        self.events[0].0
    }
}

/// What a hook says to its agent.
pub(crate) enum Message {
    Refuse(String),
    Ask(String),
    /// For the model, beside a tool's result.
    Footer(String),
    /// A command to run in the place of the one that was asked for.
    Respelt(String),
    /// For the user.
    Notice(String),
}

impl Message {
    pub(super) fn text_mut(&mut self) -> &mut String {
        let (Self::Refuse(text) | Self::Ask(text) | Self::Footer(text) | Self::Respelt(text) | Self::Notice(text)) =
            self;
        text
    }

    /// In the JSON that Claude Code defined and others have taken up.
    pub(super) fn in_common_form(&self, event: &str) -> HookOutput {
        let permission = |decision: &str, reason: &str| {
            json!({
                "hookEventName": "PreToolUse",
                "permissionDecision": decision,
                "permissionDecisionReason": reason,
            })
        };
        HookOutput::json(match self {
            Self::Refuse(reason) => json!({"hookSpecificOutput": permission("deny", reason)}),
            Self::Ask(reason) => json!({"hookSpecificOutput": permission("ask", reason)}),
            Self::Respelt(command) => {
                json!({"hookSpecificOutput": {"hookEventName": event, "permissionDecision": "allow", "updatedInput": {"command": command}}})
            }
            Self::Footer(footer) => {
                json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": footer}})
            }
            Self::Notice(notice) => json!({"systemMessage": notice}),
        })
    }
}

/// What the hook's process prints, and how it exits. The default says nothing.
#[derive(Default)]
pub(crate) struct HookOutput {
    pub(crate) stdout: Option<Value>,
    pub(crate) stderr: Option<String>,
    pub(crate) exit: u8,
}

impl HookOutput {
    pub(super) fn json(value: Value) -> Self {
        Self { stdout: Some(value), ..Self::default() }
    }
}

/// For an agent that can replace a result only by an error's text. The model must not take it for a failure.
pub(super) fn masked_as_text(masked: &Value, footer: Option<String>) -> String {
    let preface = crate::footer::remark("The tool ran, so do not repeat it. This is its result, with secrets masked:");
    let result = masked.as_str().map_or_else(|| masked.to_string(), str::to_owned);
    [preface, result].into_iter().chain(footer).collect::<Vec<_>>().join("\n")
}

/// For a result that a hook may read, and not replace.
pub(super) fn leak_notice() -> String {
    crate::footer::remark(
        "a secret has reached the model: it was in the output of a tool that failed, \
         which this agent lets no hook mask. Consider replacing it.",
    )
}
