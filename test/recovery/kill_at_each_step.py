"""Kills a command before its first file operation, its second, and so on, and runs it again.

Each try has a folder of its own, in the current one. It prints each folder's name and the exit
status of the second run. The folder `whole` holds the result of a run that was left alone.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

from furuta_ros.cli.main import main

ROOT, OUTPUT = Path.cwd(), sys.stdout
sys.stdout = sys.stderr


def run(name, lives=float("inf")):
    def count(event, arguments):
        nonlocal lives
        is_change = event in ("open", "os.rename", "os.mkdir", "os.remove")
        if is_change and str(arguments[0]).startswith(("out", ".out")):
            lives -= 1
            if lives < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    (ROOT / name).mkdir(exist_ok=True)
    os.chdir(ROOT / name)
    sys.addaudithook(count)
    try:
        main()
    except SystemExit as end:
        return end.code or 0


def run_apart(*arguments):
    if not (child := os.fork()):
        os._exit(run(*arguments))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


assert run("whole") == 0  # In this process, so that the others find all that is imported lazily.
for number in itertools.count():
    if run_apart(f"killed-{number}", number) != -signal.SIGKILL:
        break
    print(f"killed-{number}", run_apart(f"killed-{number}"), file=OUTPUT, flush=True)
