//! Puts the guard in front of an agent's own tools: hooks, the Hermes plugin, install and doctor.

pub(crate) mod doctor;
mod hermes;
mod hermes_search;
pub(crate) mod hook;
pub(crate) mod install;
mod intent;
mod settings;

use std::fmt;

/// An agent whose hook protocol is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Agent {
    Hermes,
    ClaudeCode,
    Codex,
    Gemini,
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

/// When a hook fires.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Moment {
    Before,
    After,
    TurnEnd,
}

impl Agent {
    pub(crate) const ALL: [Self; 4] = [Self::Hermes, Self::ClaudeCode, Self::Codex, Self::Gemini];

    /// The events that saferoot acts on. The one before a tool comes first.
    fn events(self) -> &'static [(&'static str, Moment)] {
        use Moment::{After, Before, TurnEnd};
        match self {
            Self::Hermes => &[("pre_tool_call", Before), ("post_tool_call", After)],
            Self::ClaudeCode => {
                &[("PreToolUse", Before), ("PostToolUse", After), ("PostToolUseFailure", After), ("Stop", TurnEnd)]
            }
            Self::Codex => &[("PreToolUse", Before), ("PostToolUse", After), ("Stop", TurnEnd)],
            Self::Gemini => &[("BeforeTool", Before), ("AfterTool", After), ("AfterAgent", TurnEnd)],
        }
    }

    /// The tools that touch files or run commands.
    fn tools(self) -> &'static str {
        match self {
            Self::Hermes => "read_file|write_file|patch|search_files|terminal",
            Self::ClaudeCode => "Read|Write|Edit|MultiEdit|NotebookEdit|Grep|Glob|Bash",
            Self::Codex => "Bash|apply_patch|Edit|Write",
            Self::Gemini => {
                "read_file|read_many_files|write_file|replace|grep_search|search_file_content|glob|list_directory|run_shell_command"
            }
        }
    }
}
