import subprocess
import sys
from pathlib import Path

import pytest


class SmallDisk:
    """A real file system of 64 MiB, which only the commands that `run` starts see at `path`."""

    def __init__(self, path, holder):
        self.path, self.seen = path, Path(f"/proc/{holder}/root{path}")
        """The same folder, for the test's own process."""
        self._inside = ("nsenter", f"--target={holder}", "--user", "--mount")
        self._inside += ("--preserve-credentials", sys.executable, "-Pm", "furuta_ros.cli")

    def fill(self, free_kib):
        """Leave this much room."""
        self.free()
        with (self.seen / "filler").open("wb", buffering=0) as file:
            file.truncate(file.write(bytes(64 << 20)) - (free_kib << 10))

    def free(self):
        (self.seen / "filler").unlink(missing_ok=True)

    def run(self, *words):
        command = [*self._inside, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.fixture
def disk(isolated, tmp_path):
    (path := tmp_path / "disk").mkdir()
    setup = f"mount -t tmpfs -o size=64m none {path}"
    return SmallDisk(path, isolated("unshare", "--map-root-user", "--mount", setup=setup))
