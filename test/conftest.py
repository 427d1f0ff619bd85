"""Running the product as users do: real processes, and real DDS on loopback."""

import contextlib
import fcntl
import io
import itertools
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before any test imports onnxruntime.
os.environ["MUJOCO_GL"] = "disable"  # OpenGL is slow to load. A test that draws asks for it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

FURUTA = [sys.executable, "-P", "-m", "furuta_ros.cli"]
IN_PROCESS = {"train", "eval", "report", "identify", "import", "export", "compare", "distill"}
PATIENCE_S = 120
LATENESS = re.compile(
    "because they come late|badly late|command timeout|stale action|FAIL round|servo needs"
)


class BusyComputerError(Exception):
    """The computer was too busy for a test in real time. Only this makes a test run again."""


def pytest_collection_modifyitems(config, items):
    retries = {"reruns": 3, "reruns_delay": 5, "only_rerun": BusyComputerError.__name__}
    for item in items:
        if item.get_closest_marker("realtime") and config.pluginmanager.hasplugin("rerunfailures"):
            item.add_marker(pytest.mark.flaky(**retries))


@pytest.fixture
def unless_busy(tmp_path):
    """Marks a block that needs a sound run, and that neither provokes a fault nor checks safety.

    The product rightly stops on a busy computer. If the block fails after the product has said
    that it was kept waiting, the test starts again. A failure outside such a block is final.
    """

    @contextlib.contextmanager
    def block():
        try:
            yield
        except Exception as error:
            said = [log.read_text() for log in tmp_path.glob("process-*.log")]
            if LATENESS.search("".join([str(error), *said])):
                raise BusyComputerError(error) from error
            raise

    return block


@pytest.fixture(autouse=True)
def ctrl_c():
    """A shell's background jobs ignore it, and a command that a test calls must give it back."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.fixture(autouse=True)
def own_state(monkeypatch, tmp_path_factory):
    """No test sees the notes of unparked arms that another has left, or that the user has."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


def run_here(words):
    """Run `furuta` in this process, which spares its imports. Returns a CompletedProcess."""
    from furuta_ros.cli.main import main
    from furuta_ros.errors import UserNotice

    out, err = io.StringIO(), io.StringIO()
    with (
        pytest.MonkeyPatch.context() as patch,
        warnings.catch_warnings(action="default", category=UserNotice),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as end,
    ):
        patch.setattr(sys, "argv", ["furuta", *words])
        patch.setattr(warnings, "formatwarning", warnings.formatwarning)  # For its undoing.
        warnings.showwarning = lambda *about: err.write(warnings.formatwarning(*about[:4]))
        main()
    return subprocess.CompletedProcess(words, end.value.code or 0, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def furuta():
    """Runs `furuta` to its end: `furuta("eval", folder)` gives the CompletedProcess.

    A command that drives, serves or films something gets a process of its own. So does any that is
    given options of `subprocess.run`, such as a `timeout`.
    """

    def run(*words, **options):
        words = list(map(str, words))
        if not options and words[0] in IN_PROCESS and "--video" not in words:
            return run_here(words)
        options = {"timeout": 600} | options
        return subprocess.run([*FURUTA, *words], capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="session")
def printed():
    """Gives the words, after `furuta`, of the last command that a text says to run."""
    return lambda text: shlex.split(re.findall(r": furuta (.+)", text)[-1])


@pytest.fixture(scope="session")
def student_folder():
    """A student of the `robust` preset, as format 1 stores it."""
    return Path(__file__).parent / "fixtures" / "student-v1"


@pytest.fixture
def examples(tmp_path):
    """A copy of `examples/` outside the checkout, as a user would make."""
    return shutil.copytree(Path(__file__).parents[1] / "examples", tmp_path / "my examples")


@pytest.fixture(scope="session")
def ppo(furuta, tmp_path_factory):
    """What examples/train_ppo.py leaves after a short training, and that as `imported`."""
    folder, examples = (
        tmp_path_factory.mktemp("ppo") / "run",
        Path(__file__).parents[1] / "examples",
    )
    subprocess.run([sys.executable, examples / "train_ppo.py", folder, "4096"], check=True)
    furuta("import", folder / "ppo.zip", "--config", "robust", "--out", folder / "imported")
    return folder


@pytest.fixture
def domain(monkeypatch, tmp_path):
    """A DDS domain that no other test on this machine is using, set for this test's processes."""
    for number in range(40, 100):
        with (Path(tempfile.gettempdir()) / f"furuta-domain-{number}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            monkeypatch.setenv("ROS_DOMAIN_ID", str(number))
            monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "ros-log"))
            yield number
            return
    pytest.fail("no DDS domain is free")


class Process:
    """A command in the background, with its output in a file."""

    def __init__(self, command, log):
        self.log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                list(map(str, command)), stdout=file, stderr=file, start_new_session=True
            )

    @property
    def output(self):
        return self.log.read_text()

    def wait(self, timeout=PATIENCE_S):
        return self.popen.wait(timeout)

    def wait_for_output(self, text, timeout=PATIENCE_S):
        deadline = time.monotonic() + timeout
        while True:
            alive = self.popen.poll() is None
            if text in self.output:
                return
            assert alive and time.monotonic() < deadline, self.output
            time.sleep(0.02)

    def wait_for_file(self, path, timeout=PATIENCE_S):
        deadline = time.monotonic() + timeout
        while not path.exists():
            assert self.popen.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.01)

    def descendants(self):
        """The ids of the processes that it has started, and of theirs."""
        found = [self.popen.pid]
        for pid in found:
            with contextlib.suppress(OSError):  # It may end meanwhile.
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    found += map(int, children.read_text().split())
        return found[1:]

    def nodes(self):
        """The process id of each node that a launch has started."""
        pid = self.popen.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        lines = {int(c): Path(f"/proc/{c}/cmdline").read_text().split("\0") for c in children}
        return {
            Path(words[words.index("--ros-args") - 1]).name: child
            for child, words in lines.items()
            if "--ros-args" in words
        }

    def interrupt(self):
        """Ctrl-C, as a terminal sends it. Returns the exit status."""
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGINT)
        return self.wait()


@pytest.fixture
def start(domain, tmp_path):
    """Starts a command in the background, and ends it after the test."""
    started, numbers = [], itertools.count()

    def run(*command):
        started.append(Process(command, tmp_path / f"process-{next(numbers)}.log"))
        return started[-1]

    yield run
    for process in reversed(started):
        try:
            process.interrupt()
        except subprocess.TimeoutExpired:
            process.popen.kill()
        print(process.output)


@pytest.fixture
def isolated(start):
    """`isolated("unshare", ...)` makes Linux namespaces. Returns the process that holds them."""
    if subprocess.run(["unshare", "--map-root-user", "--net", "--mount", "true"]).returncode:
        pytest.skip("this machine allows no user namespaces")

    def hold(*command, setup):
        holder = start(*command, "sh", "-c", f"{setup} && echo ready && exec sleep infinity")
        holder.wait_for_output("ready")
        return holder.popen.pid

    return hold


@pytest.fixture(scope="session")
def wait_until_gone():
    """Waits until none of some processes is running. One that nobody has reaped is gone too."""

    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    def wait(pids):
        deadline = time.monotonic() + PATIENCE_S
        while running := list(filter(is_running, pids)):
            assert time.monotonic() < deadline, running
            time.sleep(0.02)

    return wait


@pytest.fixture
def launch(start):
    """`launch("sim", duration=2)` starts `furuta launch sim duration:=2`."""
    return lambda graph, **values: start(
        *FURUTA, "launch", graph, *(f"{key}:={value}" for key, value in values.items())
    )


@pytest.fixture
def run_node(start):
    """`run_node("policy", seed=2)` starts that one node, as `ros2 run` would."""

    def run(name, **values):
        words = [word for key, value in values.items() for word in ("-p", f"{key}:={value}")]
        return start(sys.executable, "-P", "-m", "furuta_ros.nodes", name, "--ros-args", *words)

    return run


_NOTE_STATES = """() => {
    const bar = document.querySelector("#bar span");
    window.states = [bar.textContent];
    new MutationObserver(() => states.push(bar.textContent)).observe(bar, {childList: true});
}"""
_TAKE_STATE = """pattern => {
    const at = states.findIndex(state => new RegExp(pattern).test(state));
    states.splice(0, at);
    return at >= 0;
}"""


class Browser:
    """Debian's Chromium with no screen, on one of our pages."""

    def __init__(self, chromium):
        self._chromium, self.requests = chromium, []

    def open(self, process, width=390):
        """The page that `process` names. A small one, since the processor draws all of it."""
        process.wait_for_output("The page is at")
        self.address = re.search(r"http://\S+", process.output)[0]
        self.page = page = self._chromium.new_page(viewport={"width": width, "height": 700})
        page.set_default_timeout(60_000)
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(self.address)
        page.evaluate(_NOTE_STATES)
        page.get_by_text("Save the last minute").wait_for()
        return page

    def wait_for_state(self, pattern):
        """Until the bar says this, however briefly, after what was last waited for."""
        self.page.wait_for_function(_TAKE_STATE, arg=pattern, polling=50)

    def press(self, name):
        self.page.evaluate("states.splice(0, states.length - 1)")
        self.page.get_by_role("button", name=name, exact=True).dispatch_event("click")

    def box(self, label):
        row = self.page.get_by_text(label, exact=True).locator("xpath=ancestor::div[.//input][1]")
        return row.locator("input:not([type=hidden])")

    def set_slider(self, label, value):
        box = self.box(label)
        box.fill(str(value))
        box.press("Enter")

    def save_csv(self, path):
        with self.page.expect_download() as download:
            self.press("Save the last minute as CSV")
        download.value.save_as(path)
        return path


@pytest.fixture
def browser(tmp_path):
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    # It has no graphics card here, so it must leave the cores to the graph. It gets a session of
    # its own, and Linux may share the cores out between sessions first, so that is lowered too.
    wrapper, lower = tmp_path / "chromium", "echo 19 > /proc/self/autogroup"
    wrapper.write_text(f'#!/bin/sh\n{lower}\nexec chrt --idle 0 {program} "$@"\n')
    wrapper.chmod(0o755)
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        chromium = playwright.chromium.launch(executable_path=wrapper, args=quiet)
        yield Browser(chromium)
        chromium.close()


class Probe:
    """A node in the test's own process that listens, publishes and calls services."""

    def __init__(self, node, executor):
        self.node, self.executor = node, executor
        self._diagnostics = None

    def listen(self, topic, namespace=""):
        """A list that fills with the topic's messages whenever the probe waits."""
        from furuta_ros.nodes.topics import for_recording

        heard, name = [], f"/{namespace}/{topic.name}" if namespace else topic.name
        self.node.create_subscription(topic.type, name, heard.append, for_recording(topic).qos)
        return heard

    def publisher(self, topic, subscribers=1):
        publisher = self.node.create_publisher(*topic)
        self.wait_until(lambda: publisher.get_subscription_count() >= subscribers)
        return publisher

    def wait_until(self, condition, timeout=PATIENCE_S):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            self.executor.spin_once(0.02)

    def diagnosis(self, name, condition=lambda values: True):
        """The values, `level` and `message` in a node's next diagnostics that meet `condition`."""
        from furuta_ros.nodes.topics import DIAGNOSTICS

        if self._diagnostics is None:
            self._diagnostics = self.listen(DIAGNOSTICS)
        self._diagnostics.clear()
        deadline, values = time.monotonic() + PATIENCE_S, None
        while time.monotonic() < deadline:
            self.wait_until(lambda: self._diagnostics)
            status = self._diagnostics.pop(0).status[0]
            if status.name == f"/{name}":
                values = defaultdict(str, {pair.key: pair.value for pair in status.values})
                values.update(level=status.level, message=status.message)
                if condition(values):
                    return values
        pytest.fail(f"{name} last said {values}")

    def call(self, name, value=None):
        """Call a Trigger service, or with a value a SetBool one."""
        from std_srvs.srv import SetBool, Trigger

        kind = Trigger if value is None else SetBool
        return self.request(kind, name, **({} if value is None else {"data": value}))

    def request(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        self.wait_until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.wait_until(future.done)
        return future.result()


@pytest.fixture
def probe(domain, monkeypatch):
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    from furuta_ros.graph.network import dds_environment

    for key, value in dds_environment(network=False).items():
        monkeypatch.setenv(key, value)
    context = rclpy.Context()
    context.init(args=[], domain_id=domain)
    node = rclpy.create_node("probe", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    yield Probe(node, executor)
    executor.shutdown()
    node.destroy_node()
    context.shutdown()
