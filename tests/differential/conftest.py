"""Compares saferoot with the programs whose formats it handles, on seeded inputs.

SAFEROOT names the binary. SAFEROOT_TEST_CASES and SAFEROOT_TEST_SEED choose how many inputs, and which.
"""

import os
from pathlib import Path

import pytest


@pytest.fixture
def seeds() -> range:
    first = int(os.environ.get("SAFEROOT_TEST_SEED", "0"))
    return range(first, first + int(os.environ.get("SAFEROOT_TEST_CASES", "200")))


@pytest.fixture
def environment(tmp_path: Path) -> dict[str, str]:
    (tmp_path / "home").mkdir()
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path / "home"),
        "HERMES_WRITE_SAFE_ROOT": str(tmp_path),
        "GIT_CEILING_DIRECTORIES": str(tmp_path),
        "GIT_CONFIG_NOSYSTEM": "1",
        "LC_ALL": "C",
    }
