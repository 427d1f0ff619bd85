import re
import shlex
import subprocess
import sys

import click
import pytest

from furuta_ros.cli.main import furuta

COMMANDS = furuta.list_commands(click.Context(furuta))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-P", "-X", "importtime", "-m", "furuta_ros.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "click" in imported
    assert not imported & {"torch", "mujoco", "rclpy", "scipy", "matplotlib", "gymnasium"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_an_example_that_parses(call, name):
    status, out, _ = call(name, "--help")
    lines = re.findall(r"^ +furuta (.*?)(?: &)?$", out.partition("Example:")[2], re.M)
    examples = [shlex.split(line) for line in lines]
    assert len(out.splitlines()) <= 60  # Two screens.
    assert status == 0 and name in [words[0] for words in examples]
    for first, *rest in examples:
        furuta.get_command(click.Context(furuta), first).make_context(first, rest)


def test_help_explains_its_terms_and_scores_and_shows_defaults(call):
    text = " ".join(call("train", "--help-all")[1].split())
    assert "Soft actor-critic" in text and "balanced for 95%" in text
    assert "Ticks in each second. [default: 50.0]" in text and "[default: 0.99]" in text
    assert "Soft actor-critic" not in call("doctor", "--help-all")[1]
    assert "..." not in call("--help")[1].partition("Commands:")[2]
