"""The steps of tuning a rig. Each leaves its result in the folder, and is skipped if it has."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.measurement import MAX_RUNS
from furuta_ros.analysis.identification.rig_fit import fit_rig
from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError
from furuta_ros.learning.fine_tuning.episodes import as_transitions
from furuta_ros.learning.fine_tuning.practice import Practice
from furuta_ros.learning.fine_tuning.twins import check, merit, practice_twins
from furuta_ros.learning.tuning.folder import TuneFolder, policy_id, rig_id
from furuta_ros.learning.tuning.moves import GENTLE_S, PASSING_S, TRIAL_S, Move, gentle_move
from furuta_ros.learning.tuning.station import Station
from furuta_ros.learning.tuning.wiring import find_wiring, rewired
from furuta_ros.policy import Policy, saved

MAX_TRIALS = 5  # In one run of the command.
_CHOOSING_EPISODES = 24


class Companion:
    """The person who runs the tuning. This one hears nothing, and agrees to everything."""

    def tell(self, words: str) -> None:
        """Say how it is going."""

    def follow(self, shares: Iterator[float]) -> None:
        """Run practice to its end, showing the share of each pass that is done."""
        for _ in shares:
            pass

    @contextlib.contextmanager
    def watching_the_motor(self) -> Iterator[threading.Event]:
        """Wraps each use of the motor. Setting the event ends the move early, and parks the arm."""
        yield threading.Event()


class Guide:
    """One run of `furuta tune`."""

    def __init__(
        self,
        station: Station,
        folder: TuneFolder,
        starts: list[Path],
        rig: RigParams,
        person: Companion,
        seed: int = 0,
    ) -> None:
        """`starts` are the policies to choose from, all of one contract. `rig` is what is known."""
        self._station, self._folder, self._person = station, folder, person
        self._starts, self._rig, self._seed = starts, rig, seed
        self._given_rig_id = rig_id(rig)
        own = folder.path if folder.has_policy else starts[0]
        self._contract = saved.load(own).contract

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
        checks = self._station.examine(self._rig)
        if mends := dict(pair for each in checks for pair in each.mend):
            self._rig = self._rig.replace(**mends)
            self._person.tell(
                f"Trying again with {', '.join(f'{k}: {v}' for k, v in mends.items())}."
            )
            checks = self._station.examine(self._rig)
        for index, each in enumerate(checks):
            if each.name == "round trip":  # The fit measures the delay, and practice allows for it.
                checks[index] = each._replace(advice="", warning=each.advice)
            self._person.tell(str(checks[index]))
        if failed := [each.name for each in checks if each.advice]:
            raise UserError(f"the rig is not ready: {', '.join(failed)}")

    def _find_wiring(self) -> None:
        if not self._runs("gentle"):
            self._person.tell(f"Swaying the arm gently for {GENTLE_S:g} s.")
            self._move("gentle", Move(gentle_move(self._contract), self._rig))
        with self._doubting_the_gentle_move():
            before, self._rig = self._rig.wiring, find_wiring(self._runs("gentle")[-1], self._rig)
        found = [f"{k}: {v}".lower() for k, v in self._rig.wiring.items() if v != before[k]]
        self._person.tell(f"The wiring needs {', '.join(found) or 'no change'}.")

    def _fit(self) -> RigParams:
        trials = self._runs("trial")
        with contextlib.nullcontext() if trials else self._doubting_the_gentle_move():
            runs = self._runs("gentle") + trials[1 - MAX_RUNS :]
            fit = fit_rig(runs, self._rig, keeps_wiring=True)
            if fit.doubt and not trials:
                raise UserError(fit.doubt)
        self._folder.write_fit(fit)
        self._person.tell(f"Fitted the twin: {fit.summary}; {fit.prediction.summary()}.")
        if fit.doubt:
            self._person.tell(f"The trials' own data must make up for this: {fit.doubt}.")
        return fit.calibration.rig

    def _practise(self, fitted: RigParams) -> None:
        folder, contract = self._folder, self._contract
        start = folder.path if folder.has_policy else self._best_start(fitted)
        self._person.tell(f"Practising in the twin, from {start.name}. The motor is off.")
        seed = self._seed + folder.progress.trials
        before = saved.read_policy_tensors(start)
        practice = Practice(contract, before, seed)
        for run in self._runs("trial"):
            practice.add_stored(*as_transitions(contract, run.recording.episodes[0]))
        self._person.follow(practice.rounds(fitted))
        assert practice.scores
        is_worse = not practice.is_good() and practice.lead_over(before) < 0
        if not folder.has_policy:
            folder.note(start_id=policy_id(start))
        saved.save(folder.path, contract, before if is_worse else practice.policy_tensors())
        folder.note(is_practised=True)
        if is_worse:
            self._person.tell("Practice did not improve it, so it stays as it was.")
        else:
            rate = practice.scores.success_rate
            self._person.tell(f"It succeeds in {rate:.0%} of the twin's episodes.")

    def _best_start(self, fitted: RigParams) -> Path:
        def in_twin(start: Path) -> float:
            tensors, twins = saved.read_policy_tensors(start), practice_twins(fitted)
            return merit(check(tensors, self._contract, twins, self._seed, _CHOOSING_EPISODES))

        return max(self._starts, key=in_twin) if self._starts[1:] else self._starts[0]

    def _try(self) -> None:
        folder, number = self._folder, self._folder.progress.trials + 1
        self._person.tell(f"Trial {number}: the pendulum must stand for {PASSING_S:g} s.")
        contract = self._contract.replace(episode_length_s=TRIAL_S)
        trial = Move(Policy(contract, saved.load(folder.path).controller), self._rig)
        self._move("trial", trial)
        folder.note(
            trials=number, is_practised=False, passed=trial.has_passed, rig_id=self._given_rig_id
        )
        self._person.tell("It stood." if trial.has_passed else "It did not stand.")

    def _move(self, kind: str, move: Move) -> None:
        folder, is_whole = self._folder, False
        with self._person.watching_the_motor() as stop:
            try:
                move.run(self._station, stop)
                is_whole = not stop.is_set()
            finally:
                if episode := move.episode:
                    folder.note(rig_time_s=round(folder.progress.rig_time_s + move.motor_on_s, 2))
                    is_of_use = is_whole or kind == "trial"  # Half a gentle move shows too little.
                    folder.add_recording(
                        kind if is_of_use else f"{kind}-unused", episode, self._rig
                    )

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
