"""Every name that the plugin takes from Hermes, in the layout of 0.19 and in the later one."""

import os
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

FILE_PATHS = ("tools.file_tools_paths", "tools.file_tools")
FILE_OPERATIONS = ("tools.file_operations", "tools.file_operations_common")
APPROVAL = ("tools.approval", "tools.approval_context", "tools.approval_detection")
CODE_EXECUTION = ("tools.code_execution_tool", "tools.code_execution_env")


def holders(modules: tuple[str, ...], name: str) -> list[ModuleType]:
    found = []
    for module in modules:
        try:
            found.append(import_module(module))
        except ModuleNotFoundError:
            continue
    found = [module for module in found if hasattr(module, name)]
    if not found:
        raise RuntimeError(f"this version of Hermes has no {name} in {modules[0]}")
    return found


def find(modules: tuple[str, ...], name: str) -> Any:
    return getattr(holders(modules, name)[0], name)


def surround(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """Has `replacement` called in place of a function, with that function as its first argument."""
    current = getattr(owner, name)
    original = getattr(current, "saferoot_original", current)

    @wraps(original)
    def surrounded(*args: Any, **named: Any) -> Any:
        return replacement(original, *args, **named)

    # Hermes can load a plugin again.
    surrounded.__dict__["saferoot_original"] = original
    setattr(owner, name, surrounded)


def profile_home() -> Path:
    """A gateway serves several profiles from one process, so this may differ from call to call."""
    return Path(import_module("hermes_constants").get_hermes_home())


def expand_home(path: str) -> str:
    """In a container, or with a home for each profile, `~` is not this process's own."""
    home = import_module("hermes_constants").get_subprocess_home()
    return home + path[1:] if home and (path == "~" or path.startswith("~/")) else os.path.expanduser(path)


def backend(task: str) -> str:
    return str(find(FILE_PATHS, "_terminal_env_type_for_task")(task))


def working_folder(task: str) -> str:
    return str(find(FILE_PATHS, "_resolve_base_dir")(task))


def start_folder(task: str) -> str:
    """Where the session was told to work. No `cd` moves it."""
    try:
        configured = find(("agent.runtime_cwd",), "scope_terminal_cwd")()
    except RuntimeError:
        configured = os.environ.get("TERMINAL_CWD")
    chosen = import_module("tools.terminal_tool").resolve_task_overrides(task).get("cwd")
    folders = (expand_home(folder or "") for folder in (chosen, configured))
    return next((folder for folder in folders if os.path.isabs(folder)), os.getcwd())


def write_refusal(path: str, verb: str) -> str | None:
    refusal: str | None = import_module("agent.file_safety").get_write_denied_error(path, verb=verb)
    return refusal


def is_yolo() -> bool:
    at_launch = getattr(import_module(APPROVAL[0]), "_YOLO_MODE_FROZEN", False)
    return bool(at_launch or find(APPROVAL, "is_current_session_yolo_enabled")())


def would_ask(command: str) -> bool:
    """Whether Hermes will put this command to someone itself. In doubt, saferoot asks."""
    try:
        is_dangerous, key, _ = find(APPROVAL, "detect_dangerous_command")(command)
        is_attended = find(APPROVAL, "_is_interactive_cli")() or find(APPROVAL, "_is_gateway_approval_context")()
        session = find(APPROVAL, "get_current_session_key")()
        return bool(is_dangerous and is_attended and not find(APPROVAL, "is_approved")(session, key))
    except Exception:
        return False
