"""A workspace for pydantic-ai, behind the tools of pydantic-ai-harness or your own.

agent = Agent(model, capabilities=[GuardedWorkspace(guard), FileSystem(), Shell()])
"""

from ._backend import GuardedBackend, GuardedShellBackend
from ._capability import GuardedWorkspace

__all__ = ["GuardedBackend", "GuardedShellBackend", "GuardedWorkspace"]
