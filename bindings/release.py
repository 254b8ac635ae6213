#!/usr/bin/env python3
"""Builds this platform's release files: the wheel, the npm packages, an archive of the command, and their hashes.

It needs Rust, pip and npm, and publishes nothing. The command is built once, and is the same in all of them.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
LAUNCHER = CHECKOUT / "bindings/npm"
NOTICES = ["README.md", "LICENSE-MIT", "LICENSE-APACHE"]
NPM_PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64", "win32-x64"]
PROGRAM = "saferoot.exe" if os.name == "nt" else "saferoot"


def tool(name: str) -> str:
    return shutil.which(name) or sys.exit(f"The release needs {name}, which is not on PATH.")


def build_wheel(out: Path, profile: str) -> Path:
    env = os.environ | {"MATURIN_PEP517_ARGS": f"--profile {profile} --compatibility pypi"}
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([*pip, "--wheel-dir", out, CHECKOUT], env=env, check=True)
    return next(out.glob("*.whl"))


def folder_with_notices(folder: Path) -> Path:
    folder.mkdir()
    for name in NOTICES:
        shutil.copy(CHECKOUT / name, folder)
    return folder


def extract_program(wheel: Path, version: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(wheel) as archive:
        (folder / PROGRAM).write_bytes(archive.read(f"saferoot-{version}.data/scripts/{PROGRAM}"))
    (folder / PROGRAM).chmod(0o755)


def npm_pack(folder: Path, manifest: dict[str, Any], out: Path) -> None:
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
    pack = [tool("npm"), "pack", "--silent", "--pack-destination", str(out)]
    subprocess.run(pack, cwd=folder, stdout=subprocess.DEVNULL, check=True)


def build_npm_packages(wheel: Path, version: str, platform: str, scratch: Path, out: Path) -> None:
    manifest = json.loads((LAUNCHER / "package.json").read_text()) | {"version": version}
    launcher = folder_with_notices(scratch / "launcher")
    shutil.copy(LAUNCHER / "saferoot.js", launcher)
    natives = {f"saferoot-{name}": version for name in [*NPM_PLATFORMS, platform]}
    npm_pack(launcher, manifest | {"optionalDependencies": natives}, out)

    native = folder_with_notices(scratch / "native")
    extract_program(wheel, version, native / "bin")
    system, cpu = platform.split("-")
    fields = {"name": f"saferoot-{platform}", "version": version, "license": manifest["license"]}
    fields |= {"description": f"The saferoot command for {platform}", "os": [system], "cpu": [cpu]}
    if system == "linux":
        fields["libc"] = ["musl" if "musllinux" in wheel.name else "glibc"]
    npm_pack(native, fields | {"preferUnplugged": True}, out)


def build_all(profile: str, scratch: Path) -> list[Path]:
    ask_node = [tool("node"), "--print", "process.platform + '-' + process.arch"]
    platform = subprocess.run(ask_node, capture_output=True, text=True, check=True).stdout.strip()
    out = scratch / "out"
    wheel = build_wheel(out, profile)
    version = wheel.name.split("-")[1]
    build_npm_packages(wheel, version, platform, scratch, out)

    name = f"saferoot-{version}-{platform}"
    extract_program(wheel, version, folder_with_notices(scratch / name))
    shutil.make_archive(str(out / name), "zip" if os.name == "nt" else "gztar", scratch, name)

    hashes = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(out.iterdir())]
    (out / "SHA256SUMS").write_text("".join(hashes))
    return sorted(out.iterdir())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=CHECKOUT / "dist", help="the folder to fill (default: dist)")
    parser.add_argument("--profile", default="dist", help="cargo's profile (default: dist)")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            files = build_all(given.profile, Path(scratch))
        except subprocess.CalledProcessError as failed:
            sys.exit(str(failed))
        for file in files:
            print(shutil.copy(file, given.out))


if __name__ == "__main__":
    main()
