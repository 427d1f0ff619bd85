"""The entry point: finds the subcommand, and turns a user's mistake into one message."""

import atexit
import gc
import io
import os
import pkgutil
import signal
import sys

import click

from furuta_ros.cli.command import ClickCommand
from furuta_ros.errors import UserError, show_notices_plainly, unknown_name
from furuta_ros.processes import GARBAGE_THRESHOLD
from furuta_ros.resources import how_to_install, own_version
from furuta_ros.signals import handling, stop_signals

_COMMANDS = "train eval launch run report identify import distill emulate doctor flash tune export"
_COMMANDS += " study compare demo view arduino"
# The module and class of each command that are not named as it is.
_PLACES = {"eval": "evaluate:Eval", "import": "import_checkpoint:Import", "run": "run:RunOnRig"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.list_commands(ctx):
            raise unknown_name("command", cmd_name, self.list_commands(ctx))
        place = _PLACES.get(cmd_name, f"{cmd_name}:{cmd_name.title()}")
        return ClickCommand(cmd_name, pkgutil.resolve_name(f"furuta_ros.cli.{place}"))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(own_version())
def furuta() -> None:
    """Teach a Furuta pendulum to swing up and balance.

    A motor turns an arm, and a pendulum swings freely on its end. A policy is the program that
    moves the arm, and the twin is a simulation of the whole rig. Each command's --help-all
    explains the other terms that it uses.

    \b
    Example:
      furuta demo
      furuta train --out runs/first
      furuta launch sim policy:=runs/first duration:=10
    """


def main() -> None:
    """Exits 2 on a user's mistake, 1 on a failure, and 130 when it is asked to stop."""
    show_notices_plainly()
    # NumPy's idle threads spin between our small products, which doubles the time on two cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Looking for garbage during the imports, and again at exit, takes a fifth of a short command.
    gc.set_threshold(GARBAGE_THRESHOLD)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows is not UTF-8.
    try:
        with handling(*stop_signals(), by=signal.default_int_handler):  # All act as Ctrl-C does.
            sys.exit(furuta.main(prog_name="furuta", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except UserError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except ModuleNotFoundError as error:
        click.echo(f"Error: {_what_is_missing(error)}", err=True)
        sys.exit(2)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        click.echo(f"Error: {cause}", err=True)
        sys.exit(2 if error.filename else 1)


def _what_is_missing(error: ModuleNotFoundError) -> str:
    name = str(error.name).partition(".")[0]
    if name in sys.stdlib_module_names:
        return f"this command needs Python's {name} module, which this system lacks; use Linux"
    return f"this command needs {name}, which is not installed; {how_to_install(name)}"
