"""maturin's build back end, with the native command added to the wheel.

maturin builds a module or a program, never both. It does pack whatever lies in `data/scripts`.
"""

import argparse
import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin

DATA = Path("bindings/python/data")

Settings = Mapping[str, Any] | None


def build_command(settings: Settings) -> Path:
    """Builds with the profile and target that maturin is given."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    given, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(settings))
    if not shutil.which("cargo"):
        raise SystemExit("Building saferoot needs Rust, and cargo is not on PATH. See https://rustup.rs.")
    cargo = ["cargo", "build", "--locked", "--bin=saferoot", "--message-format=json-render-diagnostics"]
    cargo += [f"--profile={given.profile}", *([f"--target={given.target}"] if given.target else [])]
    messages = map(json.loads, subprocess.run(cargo, check=True, stdout=subprocess.PIPE).stdout.splitlines())
    return Path(next(message["executable"] for message in messages if message.get("executable")))


@contextmanager
def scripts(*programs: Path) -> Iterator[None]:
    shutil.rmtree(DATA, ignore_errors=True)
    (DATA / "scripts").mkdir(parents=True)
    try:
        for program in programs:
            shutil.copy(program, DATA / "scripts")
        yield
    finally:
        shutil.rmtree(DATA)


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    with scripts(build_command(config_settings)):
        return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with scripts(build_command(config_settings)):
        return maturin.build_editable(wheel_directory, config_settings, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    with scripts():
        return maturin.build_sdist(sdist_directory, config_settings)


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings = None) -> str:
    with scripts():
        return maturin.prepare_metadata_for_build_wheel(metadata_directory, config_settings)
