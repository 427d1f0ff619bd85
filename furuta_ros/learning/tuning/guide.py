"""The steps of tuning a rig. Each leaves its result in the folder, and is skipped if it has."""

import contextlib
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol

from furuta_ros.analysis.doctor.check import Check
from furuta_ros.analysis.doctor.examination import examine
from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.measurement import MAX_RUNS
from furuta_ros.analysis.verdict import Code, judge
from furuta_ros.contract import RigFault, RigParams
from furuta_ros.contract.scores import FINAL_WINDOW_S
from furuta_ros.drivers.address import Address
from furuta_ros.errors import UserError
from furuta_ros.learning.fine_tuning.episodes import as_transitions
from furuta_ros.learning.tuning.folder import TuneFolder, policy_id, rig_id
from furuta_ros.learning.tuning.gentle_move import GENTLE_S, gentle_move
from furuta_ros.learning.tuning.tuning import Tuning
from furuta_ros.learning.tuning.wiring import find_wiring, rewired
from furuta_ros.model.motor_probe import MotorModel
from furuta_ros.policy import Policy, saved
from furuta_ros.policy.setup import Setup, resolve
from furuta_ros.recordings.recording import Recording
from furuta_ros.runner.local import LocalRun, open_run
from furuta_ros.runner.runner import RunPlan

MAX_TRIALS = 5  # In one run of the command.
TRIAL_S = 9.0
_PARKING_S = 14.75  # A failed trial can leave a wild swing, and the next needs a parked arm.
_SURE_TICKS = 5  # A trial ends once it has been a success for so long.


class Companion(Protocol):
    """The person who runs the tuning."""

    def tell(self, words: str) -> None:
        """Say how it is going."""

    def follow(self, shares: Iterator[float]) -> None:
        """Run practice to its end, showing the share of each pass that is done."""

    def allow_the_motor(self) -> None:
        """Called before each use of the motor. Raises `UserError` to forbid it."""


class Guide:
    """One run of `furuta tune`."""

    is_centred = False
    """The user has just centred the arm. That holds for the next move only."""

    def __init__(
        self,
        address: Address,
        folder: TuneFolder,
        starts: list[Path],
        rig: RigParams,
        person: Companion,
        seed: int,
    ) -> None:
        """`starts` are the policies to choose from, all of one contract. `rig` is what is known."""
        self._address, self._folder, self._person = address, folder, person
        self._starts, self._rig, self._seed = starts, rig, seed
        self._motor: MotorModel | None = None  # As the last move has measured it.
        self._given_rig_id = rig_id(rig)
        self._contract = saved.load(folder.path if folder.has_policy else starts[0]).contract

    def run(self) -> bool:
        """True once a policy has passed a trial. Raises `UserError` or `RigFault`."""
        folder = self._folder
        self._examine()
        if folder.progress.passed:
            self._person.tell(
                f"{folder.path} passed in an earlier run, so nothing is tried now. For a rig that "
                "has changed since, choose another --out."
            )
        else:
            self._find_wiring()
        for _ in range(MAX_TRIALS):
            if folder.progress.passed:
                break
            if not folder.progress.is_practised:
                self._practise(self._fit())
            self._try()
        folder.write_report()
        return folder.progress.passed

    def _examine(self) -> None:
        self._person.tell("Checking the rig, with the motor off.")
        checks = self._check()
        if mends := dict(pair for each in checks for pair in each.mend):
            self._rig = self._rig.replace(**mends)
        if any(each.mend and each.advice for each in checks):
            keys = ", ".join(f"{key}: {value}" for key, value in mends.items())
            self._person.tell(f"Trying again with {keys}.")
            checks = self._check()
        for index, each in enumerate(checks):
            if each.name == "round trip":  # The fit measures the delay, and practice allows for it.
                checks[index] = each._replace(advice="", warning=each.advice)
            self._person.tell(str(checks[index]))
        if failed := [each.name for each in checks if each.advice]:
            raise UserError(f"the rig is not ready: {', '.join(failed)}")

    def _find_wiring(self) -> None:
        before = self._rig.wiring
        while not self._runs("gentle") or (self._rig.missing_constants and not self._motor):
            self._person.tell(f"Swaying the arm gently for {GENTLE_S:g} s.")
            try:
                self._move("gentle", gentle_move(self._contract), GENTLE_S)
            except RigFault as fault:
                # The first move has found a key. If it was changed before, something else is wrong.
                if not fault.mend or any(self._rig.wiring[k] != before[k] for k in fault.mend):
                    raise
                self._rig = self._rig.replace(**fault.mend)
        with self._doubting_the_gentle_move():
            self._rig = find_wiring(self._runs("gentle")[-1], self._rig)
        found = [f"{k}: {v}".lower() for k, v in self._rig.wiring.items() if v != before[k]]
        self._person.tell(f"The wiring needs {', '.join(found) or 'no change'}.")

    def _fit(self) -> Tuning:
        trials = self._runs("trial")
        tuning = Tuning(self._contract, self._rig, self._seed + self._folder.progress.trials)
        tuning.runs = self._runs("gentle")[-1:] + trials[1 - MAX_RUNS :]
        with contextlib.nullcontext() if trials else self._doubting_the_gentle_move():
            fit = tuning.fit(self._motor)
            if fit.doubt and not trials:
                raise UserError(fit.doubt)
        fit.save(self._folder.path / saved.RIG_FILE)
        self._person.tell(f"Fitted the twin: {fit.summary}; {fit.prediction.summary()}.")
        if fit.doubt:
            self._person.tell(f"The trials' own data must make up for this: {fit.doubt}.")
        return tuning

    def _practise(self, tuning: Tuning) -> None:
        folder = self._folder
        starts = [folder.path] if folder.has_policy else self._starts
        start = tuning.best_of(starts) if starts[1:] else starts[0]
        self._person.tell(f"Practising in the twin, from {start.name}. The motor is off.")
        trainer = tuning.start_from(before := saved.read_policy_tensors(start))
        for run in self._runs("trial"):
            trainer.add_episode(
                *as_transitions(self._contract, run.recording.episodes[0], self._rig.hard_stop_rad)
            )
        self._person.follow(tuning.practise())
        is_unchanged = tuning.result.tensors is before
        if not folder.has_policy:
            folder.note(start_id=policy_id(start))
        if not (is_unchanged and folder.has_policy):
            saved.save(folder.path, self._contract, tuning.result.tensors)
        folder.note(is_practised=True)
        good = f"It succeeds in {tuning.result.scores.success_rate:.0%} of the twin's episodes."
        bad = "Practice did not improve it, so it stays as it was."
        self._person.tell(bad if is_unchanged else good)

    def _try(self) -> None:
        folder, number = self._folder, self._folder.progress.trials + 1
        self._person.tell(f"Trial {number}: the pendulum must balance for {FINAL_WINDOW_S:g} s.")
        trial = self._move("trial", saved.load(folder.path), TRIAL_S)
        passed = judge(trial).code is Code.BALANCED
        folder.note(trials=number, is_practised=False, passed=passed, rig_id=self._given_rig_id)
        self._person.tell("It balanced." if passed else "It did not balance.")

    def _move(self, kind: str, policy: Policy, duration_s: float) -> Recording:
        """Run one episode and park the arm. It is recorded, however it ends."""
        self._person.allow_the_motor()
        setup = resolve(
            policy, rig=self._rig, keys={"episode_length_s": duration_s}, drives_motor=True
        )
        folder, is_whole = self._folder, False
        plan, self.is_centred = (
            RunPlan(is_centred=self.is_centred, parking_limit_s=_PARKING_S),
            False,
        )
        with self._connect(setup, plan) as run:
            try:
                with run.parking_on_signals() as must_end:
                    _run_episode(run, setup.policy, must_end)
                if must_end.is_set():
                    raise KeyboardInterrupt
                is_whole = True
            finally:
                self._motor = run.runner.rig.measured_motor or self._motor
                if run.motor_on_s:
                    folder.note(rig_time_s=round(folder.progress.rig_time_s + run.motor_on_s, 2))
                if (recording := run.history.recording()).episodes:
                    is_of_use = is_whole or kind == "trial"  # Half a gentle move shows too little.
                    folder.add_recording(kind if is_of_use else f"{kind}-unused", recording)
        return recording

    def _connect(self, setup: Setup, plan: RunPlan) -> contextlib.AbstractContextManager[LocalRun]:
        """Each connection restarts the board, so that new wiring takes effect."""
        return open_run(setup, self._address, plan)

    def _check(self) -> list[Check]:
        with closing(self._address.open()) as port:
            return list(examine(port, self._rig, move=False))

    def _runs(self, kind: str) -> list[Run]:
        contract = gentle_move(self._contract).contract if kind == "gentle" else self._contract
        return [rewired(run, self._rig) for run in self._folder.runs(kind, contract)]

    @contextlib.contextmanager
    def _doubting_the_gentle_move(self) -> Iterator[None]:
        """If it shows something that must be mended, the next run makes a new one."""
        try:
            yield
        except UserError:
            self._folder.set_aside("gentle")
            raise


def _run_episode(run: LocalRun, policy: Policy, must_end: threading.Event) -> None:
    """Until its time is up, it is a success or `must_end` is set; then park. Raises `RigFault`."""
    runner, good_ticks = run.runner, 0
    run.await_episode(must_end)
    while runner.episode == 1 and good_ticks < _SURE_TICKS:
        if must_end.is_set() or runner.is_held:
            break
        stats = run.tracker.stats if run.step(policy).step else None
        good_ticks = good_ticks + 1 if stats and stats.success and stats.ends_balanced else 0
    if runner.fault and not runner.may_move:
        raise runner.fault
    runner.finish("parked", "interrupted" if must_end.is_set() else "time")
    run.complete_manoeuvre()
