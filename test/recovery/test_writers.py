"""The commands that only write files: after a kill or a full disk, the same command finishes."""

import subprocess
import sys
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPORTS = {
    "csv": f"export {FIXTURES}/bag-wiring-v1 --out {{}}.csv",
    "minari": f"export {FIXTURES}/bag-wiring-v1 --out {{}}-v0 --format minari",
    "onnx": f"export {FIXTURES}/trim-v1 --out {{}}.onnx",
}


def results(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    "line",
    [
        *EXPORTS.values(),
        pytest.param(f"report {FIXTURES}/bag --out {{}}", marks=pytest.mark.long),
        pytest.param(
            f"identify {FIXTURES}/tuning-v1/recordings/002-trial.npz --out {{}}.yaml",
            marks=pytest.mark.long,
        ),
    ],
    ids=[*EXPORTS, "report", "identify"],
)
def test_a_kill_before_any_file_operation_blocks_nothing(tmp_path, line):
    command = [sys.executable, Path(__file__).with_name("kill_at_each_step.py")]
    said = subprocess.check_output([*command, *line.format("out").split()], cwd=tmp_path, text=True)
    statuses = dict(map(str.split, said.splitlines()))
    for name in statuses:
        assert results(tmp_path / name) == results(tmp_path / "whole"), name
    # The last few kills come when the result is whole, which no command then overwrites.
    assert len(statuses) >= 4 and "".join(statuses.values()).rstrip("2").strip("0") == ""
    assert list(statuses.values()).count("2") <= 2


@pytest.mark.parametrize("line", EXPORTS.values(), ids=EXPORTS)
@pytest.mark.parametrize("free_kib", [4, pytest.param(0, marks=pytest.mark.long)])
def test_a_full_disk_is_named_and_blocks_nothing(disk, line, free_kib):
    words = line.format(disk.path / "out").split()
    disk.fill(free_kib)
    done = disk.run(*words)
    assert done.returncode == 2 and done.stderr.endswith("No space left on device\n"), done.stderr
    disk.free()
    assert not results(disk.seen)
    assert disk.run(*words).returncode == 0 and results(disk.seen)
