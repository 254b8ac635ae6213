"""Hooks for the Claude Agent SDK.

options = ClaudeAgentOptions(cwd=guard.cwd, hooks=guarded_hooks(guard))
"""

import json
from typing import cast

import anyio
from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
from claude_agent_sdk.types import HookEvent

from ._guard import Guard

__all__ = ["guarded_hooks"]

EVENTS: tuple[HookEvent, ...] = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop")


def guarded_hooks(guard: Guard) -> dict[HookEvent, list[HookMatcher]]:
    """The hooks that `saferoot install claude-code` sets up, with this guard's roots and policy.

    They judge each call, keep what `undo` needs, add footers and mask results. A command that needs approval goes to
    the SDK's `can_use_tool`. A hook that fails or times out blocks the call.
    """
    if any(roots.access == "read" for roots in guard.roots()):
        raise ValueError("hooks cannot hold Claude Code to a read_root; use a guard without one")
    words, variables = guard.command()

    async def hook(payload: HookInput, tool_use_id: str | None, context: HookContext) -> HookJSONOutput:
        done = await anyio.run_process(
            [*words, "hook", "claude-code"],
            input=json.dumps(payload).encode(),
            cwd=guard.cwd,
            env=variables,
            check=False,
        )
        if done.returncode and not done.stdout:
            raise RuntimeError(f"saferoot failed with status {done.returncode}: {done.stderr.decode(errors='replace')}")
        return cast(HookJSONOutput, json.loads(done.stdout or "{}"))

    return {event: [HookMatcher(hooks=[hook], on_failure="block")] for event in EVENTS}
