"""Every `furuta` command of the tutorial, in order, with the output that the page shows."""

import re
import shlex
import sys
from pathlib import Path

import pytest

FURUTA = [sys.executable, "-P", "-m", "furuta_ros.cli"]
PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()
ON_THE_TWIN, ON_A_RIG = PAGE.split("## 5. Connect a rig")
STEPPER, DC_MOTOR = ON_A_RIG.split("## The same with a DC motor")
SLOW = [pytest.mark.realtime, pytest.mark.long]
# These run until Ctrl-C, and say this once they are ready.
SERVERS = {"demo": "http://127.0.0.1", "emulate": "is on"}


def steps(part):
    """Each command, and the output that the page shows straight after its block, if it is last."""
    for commands, shown in re.findall(r"```sh\n(.*?)```\s*(?:```text\n(.*?)```)?", part, re.S):
        lines = [line for line in commands.splitlines() if not line.startswith(("make", "source"))]
        yield from ((line, shown * (line is lines[-1])) for line in lines)


def wording(text):
    """Without the numbers, which vary, and without the spaces that align them."""
    return " ".join(re.sub(r"[-+]?\d[\d.,]*|none", "#", text).split())


@pytest.mark.parametrize(
    "part",
    [ON_THE_TWIN, pytest.param(STEPPER, marks=SLOW), pytest.param(DC_MOTOR, marks=SLOW)],
    ids=["twin", "stepper", "dc"],
)
def test_the_tutorial_runs_as_written(start, tmp_path, monkeypatch, unless_busy, part):
    monkeypatch.chdir(tmp_path)
    for line, shown in steps(part):
        first, *words = shlex.split(line, comments=True)
        if first == "echo":
            Path(words[-1]).write_text(words[0])
            continue
        process = start(*FURUTA, *words, *["--no-browser"] * (words[0] == "demo"))
        if words[0] in SERVERS:
            process.wait_for_output(SERVERS[words[0]])
        else:
            with unless_busy():
                assert process.wait(300) == 0, f"{line}\n{process.output}"
        if words[0] == "demo":
            process.interrupt()
        for expected in shown.splitlines():
            assert expected == "..." or wording(expected) in wording(process.output), line
