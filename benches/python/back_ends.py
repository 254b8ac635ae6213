"""Each framework's own file back end and saferoot's, behind one interface."""

import asyncio
import io
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import saferoot
from agents.editor import ApplyPatchOperation
from agents.sandbox import Manifest
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from deepagents.backends import FilesystemBackend
from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability, LocalWorkspace
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai_harness.file_system import FileSystem
from saferoot.deepagents import GuardedBackend
from saferoot.openai_agents import GuardedEditor
from saferoot.pydantic_ai import GuardedWorkspace


class BackEnd(Protocol):
    """Paths are relative to the root. A call that does not succeed raises."""

    def read(self, path: str) -> str: ...
    def write(self, path: str, content: str) -> None: ...
    def edit(self, path: str, old_line: str, new_line: str) -> None: ...


def require_no(error: object) -> None:
    if error:
        raise RuntimeError(error)


class DeepAgents:
    def __init__(self, backend: FilesystemBackend) -> None:
        self.backend = backend

    def read(self, path: str) -> str:
        return str(self.backend.read(f"/{path}"))

    def write(self, path: str, content: str) -> None:
        require_no(self.backend.write(f"/{path}", content).error)

    def edit(self, path: str, old_line: str, new_line: str) -> None:
        require_no(self.backend.edit(f"/{path}", old_line, new_line).error)


class PydanticAi:
    """Its edit lies in the harness' tool, so each call is a run of an agent."""

    def __init__(self, workspace: AbstractCapability[object]) -> None:
        self.workspace = workspace

    def call(self, tool: str, **arguments: str) -> str:
        steps: list[ToolCallPart | TextPart] = [ToolCallPart(tool, arguments), TextPart("done")]
        model = FunctionModel(lambda messages, info: ModelResponse([steps.pop(0)]))
        agent = Agent(model, capabilities=[self.workspace, FileSystem()])
        result = asyncio.run(agent.run("go")).all_messages()[2].parts[0]
        if not isinstance(result, ToolReturnPart) or result.outcome != "success":
            raise RuntimeError(result)
        return str(result.content)

    def read(self, path: str) -> str:
        return self.call("read_file", path=path)

    def write(self, path: str, content: str) -> None:
        self.call("write_file", path=path, content=content)

    def edit(self, path: str, old_line: str, new_line: str) -> None:
        self.call("edit_file", path=path, old_text=old_line, new_text=new_line)


def update(path: str, old_line: str, new_line: str) -> ApplyPatchOperation:
    return ApplyPatchOperation("update_file", path, f"@@\n-{old_line}\n+{new_line}\n")


class OpenAiSandbox:
    def __init__(self, root: Path) -> None:
        self.session = asyncio.run(UnixLocalSandboxClient().create(manifest=Manifest(root=str(root))))

    def read(self, path: str) -> str:
        with asyncio.run(self.session.read(Path(path))) as file:
            return str(file.read())

    def write(self, path: str, content: str) -> None:
        asyncio.run(self.session.write(Path(path), io.BytesIO(content.encode())))

    def edit(self, path: str, old_line: str, new_line: str) -> None:
        asyncio.run(self.session.apply_patch(update(path, old_line, new_line)))


class OpenAiGuarded:
    def __init__(self, guard: saferoot.Guard) -> None:
        self.guard, self.editor = guard, GuardedEditor(guard)

    def read(self, path: str) -> str:
        """The model has only its shell to read with."""
        return self.guard.run(["cat", path]).stdout

    def write(self, path: str, content: str) -> None:
        diff = "".join(f"+{line}\n" for line in content.splitlines())
        result = asyncio.run(self.editor.create_file(ApplyPatchOperation("create_file", path, diff)))
        require_no(result.status == "failed" and result.output)

    def edit(self, path: str, old_line: str, new_line: str) -> None:
        result = asyncio.run(self.editor.update_file(update(path, old_line, new_line)))
        require_no(result.status == "failed" and result.output)


def guard_for(root: Path) -> saferoot.Guard:
    return saferoot.Guard(root, env={"HOME": str(root.parent), "PATH": "/usr/bin:/bin"})


BACK_ENDS: dict[str, Callable[[Path], BackEnd]] = {
    "deepagents' own": lambda root: DeepAgents(FilesystemBackend(root, virtual_mode=True)),
    "deepagents, guarded": lambda root: DeepAgents(GuardedBackend(guard_for(root))),
    "pydantic-ai's own": lambda root: PydanticAi(LocalWorkspace(root)),
    "pydantic-ai, guarded": lambda root: PydanticAi(GuardedWorkspace(guard_for(root))),
    "openai-agents' own": OpenAiSandbox,
    "openai-agents, guarded": lambda root: OpenAiGuarded(guard_for(root)),
}
