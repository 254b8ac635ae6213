"""A FUSE file system that reports success and does something else."""

import multiprocessing
import os
import subprocess
import time

import fuse
import pytest

DISTORTIONS = {
    "drops": lambda data: b"",
    "cuts": lambda data: data[: len(data) // 2],
    "pads": lambda data: data + b"\0\0",
    "garbles": lambda data: data[::-1],
    "honest": lambda data: data,
}


class Lying(fuse.Operations):
    use_ns = True

    def __init__(self, distort):
        self.distort, self.files = distort, {"/a.txt": b"old"}

    def getattr(self, path, fh=None):
        owner = {"st_uid": os.getuid(), "st_gid": os.getgid(), "st_nlink": 1}
        if path == "/":
            return {"st_mode": 0o40755, **owner}
        if path not in self.files:
            raise fuse.FuseOSError(2)
        return {"st_mode": 0o100644, "st_size": len(self.files[path]), **owner}

    def readdir(self, path, fh):
        return [name[1:] for name in self.files]

    def create(self, path, mode):
        self.files[path] = b""
        return 0

    def read(self, path, size, offset, fh):
        return self.files[path][offset : offset + size]

    def write(self, path, data, offset, fh):
        self.files[path] = self.files[path][:offset] + self.distort(data)
        return len(data)

    def rename(self, old, new):
        self.files[new] = self.files.pop(old)

    def unlink(self, path):
        del self.files[path]

    def chmod(self, path, mode):
        pass


@pytest.mark.parametrize("manner", DISTORTIONS)
@pytest.mark.parametrize("name", ["a.txt", "new.txt"])
def test_the_footer_tells_what_the_disk_holds(tmp_path, manner, name):
    disk = tmp_path / "disk"
    disk.mkdir()
    server = multiprocessing.get_context("fork").Process(
        target=lambda: fuse.FUSE(Lying(DISTORTIONS[manner]), str(disk), foreground=True, nothreads=True)
    )
    server.start()
    try:
        while not disk.is_mount():
            assert server.is_alive(), "FUSE cannot be mounted here"
            time.sleep(0.01)
        command = [os.environ["SAFEROOT"], "write", disk / name]
        done = subprocess.run(
            command, input="0123456789", env={"HOME": tmp_path}, capture_output=True, text=True, check=False
        )
    finally:
        server.terminate()
        server.join()
    expected = (0, "[saferoot] VERIFIED") if manner == "honest" else (1, "[saferoot] MISMATCH")
    assert (done.returncode, done.stdout[:19]) == expected, done.stdout
