"""Finds what the wheel installed. PATH is not searched, since an agent may be able to write to a folder on it."""

import functools
import importlib.metadata
import os
from collections.abc import Mapping
from pathlib import Path

NAME = "saferoot.exe" if os.name == "nt" else "saferoot"
PACKAGE = Path(__file__).absolute().parent
PACKAGE_VARIABLE = "SAFEROOT_PACKAGE"


@functools.cache
def find_program() -> Path:
    """The native `saferoot` command that was installed with this package."""
    distribution = importlib.metadata.distribution("saferoot")
    recorded = [str(distribution.locate_file(file)) for file in distribution.files or [] if file.name == NAME]
    # `pip install --target` moves the command after it has written the record.
    for candidate in [str(PACKAGE.parent / "bin" / NAME), *recorded]:
        if os.path.isfile(candidate):
            return Path(os.path.realpath(candidate))
    raise FileNotFoundError("the saferoot command is missing from this installation; install the package again")


def with_own_folders(variables: Mapping[str, str]) -> dict[str, str]:
    """Names the package, and the record by which it finds the command, for the rule that protects the guard."""
    folders = [*variables.get(PACKAGE_VARIABLE, "").split(os.pathsep), *_own_folders()]
    return {**variables, PACKAGE_VARIABLE: os.pathsep.join(filter(None, dict.fromkeys(folders)))}


@functools.cache
def _own_folders() -> list[str]:
    return [str(folder) for folder in (PACKAGE, *PACKAGE.parent.glob("saferoot-*.dist-info"))]
