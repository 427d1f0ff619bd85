"""The second core's half of training: a process that runs the twins on request.

Requests are answered in order and the trainer asks in a fixed pattern, so a seed repeats exactly.
A message on the pipes is a JSON header and safetensors, each behind its length.
"""

import contextlib
import json
import os
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Scores
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.training.rewards import Rewards
from furuta_ros.learning.training.task import check_seed, task_for
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.tensor_file import decode_tensors, encode_tensors
from furuta_ros.resources import available_cores

_LENGTHS = struct.Struct("<II")


class Worker:
    """The trainer's handle on the process. Take each answer before making the next request."""

    def __init__(
        self, contract: Contract, rig: RigParams, seed: Sequence[int], settings: TrainingSettings
    ) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is the trainer's business.
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        setup = {"contract": contract.model_dump(), "rig": rig.model_dump(), "seed": list(seed)}
        _send(self._requests, setup | {"settings": settings.model_dump()}, {})

    def request_rows(self, actor: Actor, steps: int) -> None:
        _send(self._requests, {"steps": steps}, actor.to_tensors())

    def take_rows(self) -> Array:
        return self._take()[1]["rows"]

    def reward_means(self) -> dict[str, float]:
        """The mean of each reward term for a step, since the last time that this was asked."""
        _send(self._requests, {}, {})
        return self._take()[0]

    def request_scores(self, actor: Actor, episodes: int) -> None:
        _send(self._requests, {"episodes": episodes}, actor.to_tensors())

    def take_scores(self) -> Scores:
        return Scores(**self._take()[0])

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate()

    def _take(self) -> tuple[dict[str, Any], dict[str, Array]]:
        try:
            header, tensors = _receive(self._answers)
        except EOFError:
            raise ChildProcessError("the process that runs the twins has died") from None
        if "error" in header:
            raise UserError(header["error"])
        return header, tensors


def _send(pipe: IO[bytes], header: Mapping[str, Any], tensors: Mapping[str, Array]) -> None:
    text, body = json.dumps(header).encode(), encode_tensors(tensors)
    pipe.write(_LENGTHS.pack(len(text), len(body)) + text + body)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> tuple[dict[str, Any], dict[str, Array]]:
    def read(size: int) -> bytes:
        content = pipe.read(size)
        if len(content) < size:
            raise EOFError
        return content

    text_size, body_size = _LENGTHS.unpack(read(_LENGTHS.size))
    return json.loads(read(text_size)), decode_tensors(read(body_size))


def _serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    from furuta_ros.sim.physics import Physics  # The trainer itself needs no MuJoCo.

    setup, _ = _receive(requests)
    contract, rig = Contract.parse(setup["contract"]), RigParams.parse(setup["rig"])
    rng = np.random.default_rng(setup["seed"])
    settings = TrainingSettings.parse(setup["settings"])
    course = task_for(contract, rig, settings.adaptive)
    course.adopt(settings)
    rewards = Rewards(contract, settings.term_names)
    collector = course.collector(rng, rewards)
    Physics.cores = available_cores() - 1  # The trainer keeps one.
    while True:
        request, tensors = _receive(requests)
        if not request:
            _send(answers, rewards.take_means(), {})
            continue
        actor = Actor.from_tensors(tensors, tensors["actor.input_scale"].size)
        if "steps" in request:
            try:
                _send(answers, {}, {"rows": collector.collect(actor, request["steps"])})
            except UserError as error:  # From a user's reward term.
                _send(answers, {"error": str(error)}, {})
        else:
            scores = course.check(actor, request["episodes"], check_seed(rng), late=False)
            _send(answers, scores._asdict(), {})


if __name__ == "__main__":
    own_pipe, sys.stdout = sys.stdout.buffer, sys.stderr  # A user's reward term may print.
    with contextlib.suppress(EOFError, BrokenPipeError):
        _serve(sys.stdin.buffer, own_pipe)
    os._exit(0)  # The trainer has gone: there is nobody to flush to.
