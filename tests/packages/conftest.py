"""Each test gets a project with a secret, a home of its own, and a guard."""

import os
import tempfile
from pathlib import Path

import pytest
import saferoot

SECRET = "t9Kq2mXw7Rb4Zc1vLs8d"


class World:
    secret = SECRET

    def __init__(self, base):
        self.base = Path(base).resolve()
        self.project, self.home = self.base / "project", self.base / "home"
        self.project.mkdir()
        self.home.mkdir()
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"]}
        self.put(".env", f"API_TOKEN={SECRET}\n")

    def put(self, name, text):
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).write_bytes(text.encode())

    def get(self, name):
        return (self.project / name).read_bytes().decode()

    def guard(self, **options):
        return saferoot.Guard(self.project, **{"journal": True, "env": self.env} | options)


def new_world():
    # /tmp is replaced for a confined command, and the command rules let anything be written there.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as base:
        yield World(base)


world = pytest.fixture(new_world, name="world")
class_world = pytest.fixture(new_world, name="class_world", scope="class")


@pytest.fixture
def guard(world):
    return world.guard()


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
