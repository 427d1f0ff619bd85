"""The mechanics of N rigs, which MuJoCo steps at 1 kHz."""

import copy
import math
from typing import ClassVar

import mujoco
import numpy as np

from furuta_ros.contract import Array, RigParams
from furuta_ros.sim.model import SERVO_STIFFNESS_NM_RAD, TIMESTEP_S, build_mjcf, servo_damping_nm_s
from furuta_ros.sim.model_pool import ModelPool
from furuta_ros.sim.randomization import Variation

_ARM, _PENDULUM = 0, 1  # Degrees of freedom.
_PENDULUM_BODY = 2
_WELL_RAD = math.radians(4 * 1.8)  # Four full steps.
_DETENT_NM = 0.005


class Physics:
    """Arms and their pendulums. A stepper's arm must `follow` a path; others take a `drive`."""

    cores: ClassVar[int] = 1
    """How many cores this process's twins may use. The results are the same with any number."""

    def __init__(self, rig: RigParams, count: int) -> None:
        model = mujoco.MjModel.from_xml_string(build_mjcf(rig))
        self.models = [copy.copy(model) for _ in range(count)]
        """Each rig's own. Change them through the methods here, so that the model pool follows."""
        self.state = np.zeros((count, 4))
        """The true α, φ and their speeds, (N, 4). It may be written to."""
        self._data, self._stride = mujoco.MjData(model), 1
        self._model_pool, self._changed_rows = ModelPool(count), set(range(count))
        self._inertia_per_kg, self._feed_forward_s = np.zeros((count, 3)), np.zeros((count, 1))
        self._torque_nm, self._coasts = np.zeros(count), np.zeros(count, dtype=bool)
        self._start_rad, self._offset_rad = np.zeros((2, count))  # True α minus the step count.
        self._actuator = np.zeros((count, 2))  # Its gain, and its torque for each rad/s.
        self._stop_rad = rig.hard_stop_rad
        self._note_constants(slice(None), model, rig)

    def coarsen(self) -> None:
        """Step by 2 ms from now on, which nearly halves the work. Not for `follow_loosely`."""
        self._stride = 2
        for row in range(len(self.models)):
            self._to_change(row).opt.timestep = self._stride * TIMESTEP_S

    def change_rig(self, row: int, rig: RigParams) -> None:
        """Give one rig the mechanics of another rig file."""
        self.models[row] = mujoco.MjModel.from_xml_string(build_mjcf(rig))
        self._to_change(row).opt.timestep = self._stride * TIMESTEP_S
        self._note_constants(row, self.models[row], rig)

    def _to_change(self, row: int) -> mujoco.MjModel:
        self._changed_rows.add(row)
        return self.models[row]

    def _note_constants(self, rows: int | slice, model: mujoco.MjModel, rig: RigParams) -> None:
        self._inertia_per_kg[rows] = model.body_inertia[_PENDULUM_BODY] / rig.pendulum_mass_kg
        self._feed_forward_s[rows] = servo_damping_nm_s(rig) / SERVO_STIFFNESS_NM_RAD
        self._torque_nm[rows], self._coasts[rows] = rig.motor_torque_nm, rig.coasting
        self._actuator[rows] = model.actuator_gainprm[0, 0], model.actuator_biasprm[0, 2]
        self._start_rad[rows] = math.radians(rig.arm_start_deg)

    def vary(self, row: int, drawn: Variation) -> None:
        """Give one rig an episode's pendulum, friction and motor."""
        model, mass_kg = self._to_change(row), drawn.pendulum_mass_kg
        model.body_mass[_PENDULUM_BODY] = mass_kg
        model.body_inertia[_PENDULUM_BODY] = mass_kg * self._inertia_per_kg[row]
        model.body_ipos[_PENDULUM_BODY, 2] = -drawn.pendulum_com_m
        model.dof_damping[_PENDULUM] = drawn.viscous_friction_nm_s
        model.dof_frictionloss[_PENDULUM] = drawn.dry_friction_nm
        # An arm that coasts has at least its motor's friction.
        model.dof_frictionloss[_ARM] = max(
            drawn.arm_dry_friction_nm, _DETENT_NM * self._coasts[row]
        )
        gain, damping = drawn.motor_strength * self._actuator[row]
        model.actuator_gainprm[0, 0], model.actuator_biasprm[0, 2] = gain, damping

    def misplace(self, rows: Array) -> None:
        """Move the arms that the mask picks off their step counts, by their `arm_start_deg`."""
        self._offset_rad[rows] = self._start_rad[rows]
        arm_rad = self.state[rows, 0] + self._offset_rad[rows]
        self.state[rows, 0] = arm_rad.clip(-self._stop_rad, self._stop_rad)

    def follow_loosely(self, profile: Array, steps: Array, is_on: Array) -> Array:
        """As `follow`, but slower, and with the rigs' `MotorFlaws`. `is_on` masks the drivers."""
        data, trace = self._data, np.zeros((len(profile), profile.shape[1] - 1, 4))
        angles, speeds, target = data.qpos, data.qvel, data.ctrl
        self.state = self.state.copy()  # Callers may have kept the last one.
        # In plain numbers, since the emulator asks for one rig and one ms at a time.
        for row, (model, path) in enumerate(zip(self.models, profile.tolist(), strict=True)):
            is_free = self._coasts[row] and not is_on[row]
            torque_nm = 0.0 if is_free else self._torque_nm.item(row)
            model.actuator_forcerange[0] = -torque_nm, torque_nm
            state, offset_rad = self.state[row], self._offset_rad.item(row)
            lead_ms = self._feed_forward_s.item(row) / TIMESTEP_S
            angles[:], speeds[:] = state[:2], state[2:]
            for ms in range(steps.item(row)):
                # A rotor that is pulled too far from its step falls into the next magnetic well.
                error_rad = angles.item(_ARM) - path[ms] - offset_rad
                offset_rad += _WELL_RAD * round(error_rad / _WELL_RAD)
                target[0] = path[ms] + offset_rad + lead_ms * (path[ms + 1] - path[ms])
                mujoco.mj_step(model, data)
                state[:2], state[2:] = angles, speeds
                trace[row, ms] = state
            self._offset_rad[row] = offset_rad
        return trace

    def follow(self, profile: Array, steps: Array) -> Array:
        """Advance rig i by `steps[i]` ms, and return the states after each ms, (N, T, 4).

        `profile` (N, T + 1) holds the commanded arm angle now and after each ms. T is the largest
        of `steps`; a rig's columns past its own count have no effect.
        """
        count, length = len(profile), profile.shape[1] - 1
        if self._stride == 1:
            trace = self._roll_out(self._targets(profile))
        else:
            ends = np.hstack((profile, 2 * profile[:, -1:] - profile[:, -2:-1]))[:, ::2]
            trace = np.repeat(self._roll_out(self._targets(ends)), 2, axis=1)
            # The state after an odd ms lies midway between its neighbours.
            trace[:, ::2] += np.hstack((self.state[:, None], trace[:, 1:-1:2]))
            trace[:, ::2] /= 2
        self.state = trace[np.arange(count), steps - 1]
        return trace[:, :length]

    def drive(self, share: Array, milliseconds: int) -> Array:
        """Hold each motor at a share (N,) of its stall torque, less its back-EMF.

        Returns the states after each ms, (N, T, 4).
        """
        trace = self._roll_out(np.repeat(share[:, None], milliseconds // self._stride, axis=1))
        if self._stride == 2:  # One step of 2 ms.
            trace = np.hstack(((self.state[:, None] + trace) / 2, trace))
        self.state = trace[:, -1]
        return trace

    def _targets(self, profile: Array) -> Array:
        """A stepper's spring damps the arm's own speed, so its target leads by the profile's."""
        speed = (profile[:, 1:] - profile[:, :-1]) / (self._stride * TIMESTEP_S)
        targets: Array = profile[:, :-1] + self._feed_forward_s * speed
        return targets

    def _roll_out(self, control: Array) -> Array:
        """The states after each of MuJoCo's steps, given the motors' commands for them."""
        while self._changed_rows:
            row = self._changed_rows.pop()
            self._model_pool.take(row, self.models[row])
        # Threads cost more than they save in a step or two.
        return self._model_pool.roll_out(
            self.state, control, self.cores if control.shape[1] > 2 else 1
        )
