"""Objects that live in a process of their own, such as the trainer's twins and the page."""

import atexit
import contextlib
import gc
import math
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from multiprocessing import resource_tracker
from types import ModuleType
from typing import Any

from furuta_ros.errors import UserError
from furuta_ros.signals import handling, stop_signals

SPAWN = multiprocessing.get_context("spawn")
# Idle threads would spin, OpenGL is slow to load, and no user's file may hide one of Python's.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MUJOCO_GL": "disable"}
_ENVIRONMENT |= {"PYTHONSAFEPATH": "1"}
_IDLE_S = 0.02
GARBAGE_THRESHOLD = 50_000  # Python looks for garbage so often that it slows the imports.


class Helper:
    """An instance of the class `package.module:Class`, in a process that ends with this one.

    Take each `answer` before asking again. If it has a method `work`, that is called in between.
    """

    def __init__(self, name: str, *arguments: Any) -> None:
        self._connection, theirs = SPAWN.Pipe()
        self._process = SPAWN.Process(target=_serve, args=(theirs,), daemon=True)
        with theirs, starting_helpers():
            self._process.start()
        atexit.register(self.close)  # It ignores the gentler signal that Python would send then.
        self.ask(name, *arguments)

    def ask(self, method: str, *arguments: Any) -> None:
        """Have a method called, without waiting for it."""
        with contextlib.suppress(OSError):  # If it has died, `answer` says so.
            self._connection.send((method, arguments))

    def has_answer(self, wait_s: float = 0.0) -> bool:
        return bool(self._connection.poll(wait_s))

    def answer(self) -> Any:
        """What the method returned. A `UserError` that it raised is raised here."""
        try:
            answer = self._connection.recv()
        except (EOFError, OSError):
            raise ChildProcessError("a helper process has died") from None
        if isinstance(answer, UserError):
            raise answer
        return answer

    def close(self) -> None:
        atexit.unregister(self.close)
        self._process.kill()
        self._process.join()
        self._connection.close()


def in_parallel(
    name: str, jobs: Iterable[Any], at_once: int, limit_s: float = math.inf, is_warm: bool = True
) -> Generator[tuple[Any, Any]]:
    """Call the function `package.module:function` for each job, in some helpers.

    Args:
        limit_s: A job that takes longer is ended.
        is_warm: A helper goes on to the next job. Otherwise each job gets a new process.

    Returns:
        Each job as it ends, with what the function returned or else an exception.
    """
    waiting, idle = iter(jobs), list[Helper]()
    busy: dict[Helper, tuple[Any, float]] = {}
    try:
        while True:
            for job in islice(waiting, at_once - len(busy)):
                helper = idle.pop() if idle else Helper(f"{__name__}:_Caller", name)
                busy[helper] = job, time.monotonic() + limit_s
                helper.ask("call", job)
            if not busy:
                return
            for helper, (job, end_s) in list(busy.items()):
                if not (has_answer := helper.has_answer(_IDLE_S)) and time.monotonic() < end_s:
                    continue
                result: Any = TimeoutError(f"it had not ended after {limit_s:.0f} s")
                try:
                    result = helper.answer() if has_answer else result
                except (UserError, ChildProcessError) as error:
                    result = error
                if is_warm and not isinstance(result, OSError):
                    idle.append(helper)
                else:
                    helper.close()
                del busy[helper]
                yield job, result
    finally:
        for helper in (*idle, *busy):
            helper.close()


class _Caller:
    def __init__(self, name: str) -> None:
        self.call = pkgutil.resolve_name(name)


@contextlib.contextmanager
def starting_helpers() -> Iterator[None]:
    """Processes that start in this block ignore Ctrl-C, and do not run the user's script again."""
    main, process = sys.modules["__main__"], multiprocessing.current_process()
    was_daemon, environment = process.daemon, dict(os.environ)
    # As a worker of a user's own pool, this process would otherwise be allowed no children.
    sys.modules["__main__"], process.daemon = ModuleType("__main__"), False
    os.environ.update(_ENVIRONMENT)
    try:
        with _ctrl_c_held_back():
            yield
    finally:
        sys.modules["__main__"], process.daemon = main, was_daemon
        for name in _ENVIRONMENT:
            del os.environ[name]
        os.environ.update(environment)


@contextlib.contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """New processes inherit a blocked Ctrl-C. This process gets its own after the block."""
    if threading.current_thread() is not threading.main_thread():
        yield
    elif sys.platform == "win32":  # It cannot block a signal.
        with handling(signal.SIGINT, by=signal.SIG_IGN):
            yield
    else:
        resource_tracker.ensure_running()  # Its start would unblock the signal.
        heard: list[int] = []
        with handling(signal.SIGINT, by=lambda number, _: heard.append(number)):
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                yield
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        if heard:
            signal.raise_signal(signal.SIGINT)


def become_helper() -> None:
    """Leave signals and standard output to the parent, and end with it even if it is killed."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    for number in stop_signals():
        signal.signal(number, signal.SIG_IGN)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    warnings.simplefilter("ignore")  # The parent has given them.
    threading.Thread(target=end_with_parent, daemon=True).start()


def _serve(connection: Any) -> None:
    become_helper()
    gc.set_threshold(GARBAGE_THRESHOLD)
    instance: Any = None
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            if work := getattr(instance, "work", None):
                work()
                if not connection.poll(_IDLE_S):
                    continue
            name, arguments = connection.recv()
            try:
                if instance:
                    connection.send(getattr(instance, name)(*arguments))
                else:
                    instance = pkgutil.resolve_name(name)(*arguments)
            except UserError as error:
                connection.send(error)
