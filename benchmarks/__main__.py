"""`python -m benchmarks [PART]...`."""

import importlib
import os
import platform

import click

PARTS = (
    "training",
    "loop",
    "page",
    "memory",
    "scaling",
    "fine-tuning",
    "seeds",
    "study",
    "contracts",
    "adaptive",
)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts: tuple[str, ...]) -> None:
    """Run the named benchmarks. Default: training and loop."""
    click.echo(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for part in parts or PARTS[:2]:
        importlib.import_module(f"benchmarks.{part.replace('-', '_')}").main()


main()
