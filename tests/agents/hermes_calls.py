"""Makes tool calls in real Hermes, with no model. Hermes' own Python runs this, with the calls on standard input."""

import json
import os
import sys
from pathlib import Path

from hermes_constants import set_hermes_home_override
from model_tools import handle_function_call


def use_later_layout():
    """As later versions have it, some names are in a module of their own."""
    from tools import file_tools

    paths = sys.modules["tools.file_tools_paths"] = type(sys)("tools.file_tools_paths")
    later = sys.modules["tools.file_tools"] = type(sys)("tools.file_tools")
    vars(later).update(vars(file_tools))
    for name in ("_terminal_env_type_for_task", "_resolve_base_dir"):
        setattr(paths, name, vars(later).pop(name))


def answer_prompts(answer):
    from tools.terminal_tool import set_approval_callback

    os.environ["HERMES_INTERACTIVE"] = "1"
    set_approval_callback(lambda *_, **__: answer)


STEPS = {
    "answer": answer_prompts,
    "append": lambda path, text: Path(path).write_text(Path(path).read_text() + text),
    "profile": set_hermes_home_override,
    "later layout": use_later_layout,
}

results, sys.stdout = sys.stdout, sys.stderr
for name, arguments in json.load(sys.stdin):
    if name in STEPS:
        STEPS[name](**arguments)
        print('""', file=results)
    else:
        print(json.dumps(handle_function_call(name, arguments, task_id="default", session_id="session")), file=results)
