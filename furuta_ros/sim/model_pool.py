"""Many rigs in a few MuJoCo models.

Most of what a step costs MuJoCo does not depend on the model's size. So rigs that share a model
are several times quicker than rigs that each have their own. They do not touch each other.
"""

import copy
import functools
import math

import mujoco
import numpy as np
from mujoco.rollout import Rollout

from furuta_ros.contract import Array, RigParams
from furuta_ros.sim.model import build_mjcf

_RIGS_PER_MODEL = 32  # More gain little, and leave fewer models to share out among the cores.
# All in which the models of two rigs differ and that a step reads, but for gravity.
_BODY_FIELDS = ("body_pos", "body_ipos", "body_mass", "body_subtreemass", "body_inertia")
_JOINT_FIELDS: tuple[str, ...] = (
    "dof_damping",
    "dof_frictionloss",
    "dof_invweight0",
    "jnt_stiffness",
)
_JOINT_FIELDS += ("dof_armature", "dof_solref", "jnt_range")
_MOTOR_FIELDS = ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange")


@functools.cache
def _pool(threads: int) -> Rollout:
    return Rollout(nthread=threads)


@functools.cache
def _stock_model(rigs: int) -> mujoco.MjModel:
    model = mujoco.MjModel.from_xml_string(build_mjcf(RigParams.parse({}), copies=rigs))
    # These find the forces of friction and of the stops sooner than MuJoCo's defaults do.
    model.opt.solver = mujoco.mjtSolver.mjSOL_PGS
    model.opt.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    return model


class ModelPool:
    """N rigs, which are stock ones until they are given other mechanics."""

    def __init__(self, count: int) -> None:
        groups = math.ceil(count / _RIGS_PER_MODEL)
        self._size = math.ceil(count / groups)
        self._models = [copy.copy(_stock_model(self._size)) for _ in range(groups)]
        self._data = [mujoco.MjData(self._models[0])]
        self._rollout = Rollout(nthread=0)

    def take(self, row: int, own: mujoco.MjModel) -> None:
        """Give one rig the mechanics of a model that holds it alone."""
        group, place = divmod(row, self._size)
        model = self._models[group]
        for name in _BODY_FIELDS:  # The first body is the world.
            getattr(model, name)[1 + 2 * place : 3 + 2 * place] = getattr(own, name)[1:]
        for name in _JOINT_FIELDS:
            getattr(model, name)[2 * place : 2 + 2 * place] = getattr(own, name)
        for name in _MOTOR_FIELDS:
            getattr(model, name)[place] = getattr(own, name)[0]
        model.opt.timestep = own.opt.timestep
        # A model has one gravity, so where the rig's own is slanted, the rig is tilted instead.
        tilt = model.body_quat[1 + 2 * place]
        mujoco.mju_quatZ2Vec(tilt, -own.opt.gravity)
        tilt[1:] *= -1

    def roll_out(self, state: Array, control: Array, cores: int) -> Array:
        """The states (N, T, 4) after each step from `state`, given the motors' commands (N, T)."""
        (count, length), groups, size = control.shape, len(self._models), self._size
        if spare := groups * size - count:
            state, control = (np.pad(each, ((0, spare), (0, 0))) for each in (state, control))
        # MuJoCo's state is the time, then all the angles, then all the speeds.
        start, trace = np.zeros((groups, 1 + 4 * size)), np.empty((groups, length, 1 + 4 * size))
        start[:, 1:] = state.reshape(groups, size, 2, 2).swapaxes(1, 2).reshape(groups, -1)
        control = np.ascontiguousarray(control.reshape(groups, size, length).swapaxes(1, 2))
        threads = max(1, min(cores, groups))
        while len(self._data) < threads:
            self._data.append(mujoco.MjData(self._models[0]))
        (_pool(threads) if threads > 1 else self._rollout).rollout(
            *(self._models, self._data[:threads], start, control),
            nstep=length,
            state=trace,
            skip_checks=True,
        )
        by_rig = trace[:, :, 1:].reshape(groups, length, 2, size, 2).transpose(0, 3, 1, 2, 4)
        return by_rig.reshape(-1, length, 4)[:count]
