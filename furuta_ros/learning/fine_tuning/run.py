"""The learner's folder: the best policy, `latest/`, and every episode's data in `replay/`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Transitions, observation_fields
from furuta_ros.contract.keys import Keys, read_keys, require_version, write_json
from furuta_ros.contract.settings import FREE_KEYS, REWARD_KEYS
from furuta_ros.errors import UserError
from furuta_ros.learning.fine_tuning.episodes import joined, with_rewards
from furuta_ros.policy import saved
from furuta_ros.policy.tensor_file import Tensors, read_tensors, write_tensors
from furuta_ros.storage import begin_job, finish_job, require_available, require_unlocked, take_lock

BEST_SCORE_VERSION = 1
EARLIER_REWARDS_VERSION = 1
EPISODE_VERSION = 1
_JOB, _ADVICE = "learner", "it is no run of the learner, so choose another out:="
_MAX_EPISODE_MIB = 256
_KINDS = {"step": "i", "terminated": "b", "truncated": "b"}  # NumPy's; all else is a float.


class BestScore(Keys):
    """How the best policy has scored so far, as `learner.json` holds it."""

    best_score_sum: float = 0.0
    best_trials: int = 0
    best_is_original: bool = True
    from_nothing: bool = False


class _EarlierRewards(Keys):
    """The identities that the run's contract had under other reward weights, between commas."""

    contract_ids: str = ""


class FineTuningRun:
    """A learner's folder. Each file is written once or replaced atomically, so none is damaged."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.latest = folder, folder / "latest"
        self._score_file, self._replay = folder / "learner.json", folder / "replay"
        self._earlier_file = folder / "earlier_rewards.json"

    def exists(self) -> bool:
        return self._score_file.is_file()

    def require_available(self) -> None:
        """Raise `UserError` if the folder holds something else, or a learner is using it."""
        if self.exists():
            require_unlocked(self.folder)
        else:
            require_available(self.folder, _JOB, _ADVICE)

    def claim(self) -> None:
        """Hold the folder until this process ends."""
        self.require_available()
        self.folder.mkdir(parents=True, exist_ok=True)
        take_lock(self.folder)

    def create(self, contract: Contract, tensors: Tensors, rig: RigParams, best: BestScore) -> None:
        """Begin the run with this policy. It exists once all of its first files do."""
        begin_job(self.folder, _JOB, _ADVICE)
        saved.save_rig(self.folder, rig)
        saved.save(self.folder, contract, tensors)
        saved.save(self.latest, contract, tensors)
        self.write_best_score(best)
        finish_job(self.folder)

    def require_contract(self, contract: Contract, source: object) -> None:
        """Refuse to mix this run's data with that of a contract that differs beyond its reward."""
        own = saved.read_contract(self.folder)
        for key, value in contract.model_dump(exclude=set(FREE_KEYS | REWARD_KEYS)).items():
            if value != getattr(own, key):
                raise UserError(
                    f"{self.folder} holds data from another contract: {key} is "
                    f"{getattr(own, key)} there, but {value} in {source}"
                )

    def take_rewards(self, contract: Contract) -> None:
        """Go on under this contract's reward weights. If they are new, old scores are void."""
        if saved.read_contract(self.folder).identity != contract.identity:
            earlier = {"contract_ids": ",".join(sorted(self._own_ids()))}
            write_json(self._earlier_file, EARLIER_REWARDS_VERSION, earlier)
            self.write_best_score(self.read_best_score().replace(best_score_sum=0, best_trials=0))
            write_json(self.folder / saved.CONFIG_FILE, saved.POLICY_VERSION, contract.model_dump())

    def check(self, contract: Contract) -> None:
        """Raise `UserError` unless the whole run opens."""
        self.read_best_score()
        self.require_contract(saved.load(self.latest).contract, self.latest)
        for _ in self.read_episodes(contract):
            pass

    def read_best_score(self) -> BestScore:
        return BestScore.parse(read_keys(self._score_file, BEST_SCORE_VERSION), self._score_file)

    def write_best_score(self, best: BestScore) -> None:
        write_json(self._score_file, BEST_SCORE_VERSION, best.model_dump())

    def write_episode(self, contract: Contract, steps: Array, data: Sequence[Transitions]) -> None:
        """Add an episode's true transitions. Gaps show in `steps`, their numbers."""
        columns = joined(list(data))._asdict()
        labels = {
            "format_version": np.array([EPISODE_VERSION]),
            "contract_id": np.frombuffer(contract.identity.encode(), np.uint8),
            "step": steps,
        }
        number = max((int(path.stem) for path in self._episode_files()), default=0) + 1
        write_tensors(self._replay / f"{number:06d}.safetensors", columns | labels)

    def read_episodes(self, contract: Contract) -> Iterator[tuple[Array, Transitions]]:
        """Each episode's step numbers and transitions, oldest first, with `contract`'s rewards."""
        self.require_contract(contract, "the contract that was asked for")
        width, own_ids = len(observation_fields(contract)), self._own_ids()
        for path in self._episode_files():
            tensors = read_tensors(path, _MAX_EPISODE_MIB)
            try:
                require_version(tensors["format_version"].sum(), EPISODE_VERSION, path)
                if (stored_id := tensors["contract_id"].tobytes().decode("latin-1")) not in own_ids:
                    raise UserError(f"{path} holds data from another contract")
                columns = {name: tensors[name] for name in ("step", *Transitions._fields)}
            except KeyError as error:
                raise UserError(f"{path} is no episode: it lacks {error}") from None
            rows = columns["step"].size
            for name, column in columns.items():
                shape = (rows, width) if "observation" in name else (rows,)
                if (column.shape, column.dtype.kind) != (shape, _KINDS.get(name, "f")):
                    raise UserError(f"{path} is damaged: {name} has the wrong shape or type")
                if not np.isfinite(column).all():
                    raise UserError(f"{path} is damaged: {name} is not finite")
            steps, data = columns.pop("step"), Transitions(**columns)
            is_current = stored_id == contract.identity
            yield steps, data if is_current else with_rewards(contract, steps, data)

    def _own_ids(self) -> set[str]:
        path = self._earlier_file
        keys = read_keys(path, EARLIER_REWARDS_VERSION) if path.exists() else {}
        earlier = _EarlierRewards.parse(keys, path).contract_ids.split(",")
        return {saved.read_contract(self.folder).identity, *filter(None, earlier)}

    def _episode_files(self) -> list[Path]:
        return sorted(self._replay.glob("[0-9]" * 6 + ".safetensors"))
