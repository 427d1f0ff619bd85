"""Kills a learner before its first file operation, its second, and so on: one folder for each."""

import itertools
import os
import signal
import sys
from pathlib import Path

import numpy as np

from furuta_ros.contract import RigParams
from furuta_ros.contract.transition import Transitions
from furuta_ros.learning.fine_tuning.model_free import FineTuner
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.learning.fine_tuning.tuner import Outcome
from furuta_ros.policy import saved

origin, root = map(Path, sys.argv[1:])
contract = saved.read_contract(origin)
_, episode = next(FineTuningRun(origin).read_episodes(contract))


def learn(folder, lives):
    def count(event, arguments):
        nonlocal lives
        if event in ("open", "os.rename", "os.mkdir") and str(folder) in str(arguments[0]):
            lives -= 1
            if lives < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    run = FineTuningRun(folder)
    run.claim()
    tuner = FineTuner(run, contract, origin, 0, RigParams())
    for _ in range(2):
        for row in range(3):
            tuner.add(row + 1, Transitions(*(np.array(column[[row]]) for column in episode)))
        tuner.close_episode()
        print(folder.name, flush=True)
        tuner.conclude(Outcome(15.0, True, False, True), {"reward": 1.0}, False)


learn(root / "whole", float("inf"))  # So that the children find all that is imported lazily.
for number in itertools.count():
    if not os.fork():
        learn(root / f"killed-{number:03d}", number)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
