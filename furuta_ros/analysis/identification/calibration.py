"""From estimates to a rig file: what the data fix, what they leave open, and how wide to train."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.fitting import Estimate
from furuta_ros.analysis.identification.tracks import TILTS
from furuta_ros.contract import RigParams
from furuta_ros.contract.rig_file import GRAVITY_M_S2
from furuta_ros.errors import UserError, warn

SPREAD_SIGMAS = 3
# A rig changes between runs, in ways that no one run shows. Randomisation stays this wide.
MIN_COM_SPREAD, MIN_FRICTION_FACTOR, MIN_BIAS_SPREAD_RAD = 0.05, 1.5, 0.02
MIN_DELAY_SPREAD_S, MIN_LAG_SPREAD_S = 0.004, 0.002
BAD_BEND_RAD, BAD_ZERO_RAD = math.radians(3), math.radians(6)
_LEAST_BEND_RAD = 0.01
_UNKNOWN = Estimate(math.nan, math.inf)


class Finding(NamedTuple):
    """One quantity, as it is shown."""

    name: str
    unit: str
    estimate: Estimate
    needs: str
    """Empty if the data determine it. Otherwise, what they lack."""

    def __str__(self) -> str:
        if self.needs:
            return f"{self.name:18} not determined, so left as it was: {self.needs}"
        value, sigma = self.estimate
        return f"{self.name:18} {value:9.4g} ± {float(f'{sigma:.1g}'):<7g} {self.unit}".rstrip()


class Calibration:
    """A fitted rig. `rig` is `base` with all that `estimates` fix, which `findings` lists."""

    def __init__(self, estimates: dict[str, Estimate], runs: Sequence[Run], base: RigParams):
        self.findings: list[Finding] = []
        self._estimates, self._runs, self.rig = estimates, runs, base
        self._pendulum()
        if "motor_gain" in estimates:
            self._motor()
        self._friction()
        self._sensor(self._magnet() if "once_cos" in estimates else 0.0)
        self._timing()
        if "motor_gain" not in estimates:
            self._caps()

    def to_yaml(self) -> str:
        """The rig file, with the findings as comments."""
        heading = "# Fitted by `furuta identify`. Each ± is one standard deviation.\n"
        return heading + "".join(f"#   {each}\n" for each in self.findings) + self.rig.to_yaml()

    def knows(self, name: str) -> bool:
        """Whether the data determine the finding of that name."""
        return any(each.name == name and not each.needs for each in self.findings)

    def _get(self, name: str) -> Estimate:
        return self._estimates.get(name, _UNKNOWN)

    def _each_run(self, name: str) -> list[Estimate]:
        return [self._get(f"{name}_{source}") for source in range(len(self._runs))]

    def _note(self, name: str, unit: str, found: Estimate, max_sigma: float, needs: str) -> bool:
        """Add a finding. True if it is determined."""
        is_known = found.sigma <= max_sigma
        self.findings.append(Finding(name, unit, found, "" if is_known else needs))
        return is_known

    def _set(self, **keys: Any) -> None:
        try:
            self.rig = self.rig.replace(**{key: f"{value:.4g}" for key, value in keys.items()})
        except UserError as error:
            raise UserError(f"the recording does not fit a Furuta pendulum: {error}") from None

    def _pendulum(self) -> None:
        frequency, coupling, rig = self._get("frequency"), self._get("coupling"), self.rig
        if coupling.value < -SPREAD_SIGMAS * coupling.sigma:
            raise UserError(
                "the pendulum answers the arm the wrong way round, so one of their signs is "
                "reversed: run `furuta doctor`, mend the rig file and record again"
            )
        needs = "the pendulum must swing"
        if not self._note("swing frequency", "rad/s", frequency, 0.03 * frequency.value, needs):
            self._note("coupling", "", _UNKNOWN, 0, needs)
            return
        # Motion fixes only the equivalent length. A longer one moves the mass out; a shorter one
        # shrinks the whole pendulum, since moving the mass in alone soon stops shortening it.
        length_m = GRAVITY_M_S2 / frequency.value**2
        shrink = min(1.0, (rig.swing_freq_rad_s / frequency.value) ** 2)
        inertia = rig.pendulum_inertia_kg_m2 * shrink**2
        root = math.sqrt(max(length_m**2 - 4 * inertia / rig.pendulum_mass_kg, 0))
        self._set(pendulum_com_m=(length_m + root) / 2, pendulum_inertia_kg_m2=inertia)
        needs = "the arm must move while the pendulum swings"
        if self._note("coupling", "", coupling, 0.05 * coupling.value, needs):
            self._set(arm_length_m=coupling.value * length_m)
            # The centre of mass is what is randomised. It moves both, through the length.
            share = max(2 * frequency.sigma / frequency.value, coupling.sigma / coupling.value)
            spread = SPREAD_SIGMAS * share * length_m / max(root, 0.3 * length_m)
            self._set(com_spread=min(max(spread, MIN_COM_SPREAD), 0.3))

    def _friction(self) -> None:
        inertia, factors = self.rig.pivot_inertia_kg_m2, []
        for name, key, unit, max_sigma in (
            ("viscous", "viscous_friction_nm_s", "N·m·s", 0.15),
            ("dry", "dry_friction_nm", "N·m", 0.4),
        ):
            value, sigma = self._get(name)
            found = Estimate(value * inertia, sigma * inertia)
            needs = "it shows best in a free swing that dies away"
            max_sigma = max(max_sigma, value / 4) * inertia
            if self.knows("motor gain"):  # Its four frictions predict well only as a set.
                max_sigma = math.inf
            if self._note(f"{name} friction", unit, found, max_sigma, needs):
                self._set(**{key: found.value})
                factors.append(1 + SPREAD_SIGMAS * sigma / max(value, sigma))
            else:
                factors.append(self.rig.friction_factor)
        self._set(friction_factor=max(*factors, MIN_FRICTION_FACTOR))
        if "cable" in self._estimates:
            cable = Estimate(*(each * inertia for each in self._get("cable")))
            self._note("pendulum's cable", "N·m/rad", cable, math.inf, "")
            self._set(cable_spring_nm_rad=cable.value)

    def _magnet(self) -> float:
        """Returns by how much the sensor's error is greater when hanging than when upright."""
        cos, sin = self._get("once_cos"), self._get("once_sin")
        bend = Estimate(math.hypot(cos.value, sin.value), max(cos.sigma, sin.sigma))
        needs = "the pendulum must swing all the way round"
        if self._note("magnet bend", "rad", bend, 0.01, needs):
            is_real = bend.value > max(SPREAD_SIGMAS * bend.sigma, _LEAST_BEND_RAD)
            phase_rad = math.atan2(cos.value, sin.value)
            self._set(magnet_bend_rad=bend.value * is_real, magnet_phase_rad=phase_rad * is_real)
            if bend.value + 2 * bend.sigma >= BAD_BEND_RAD and is_real:
                warn(
                    f"the magnet bends the pendulum's angle by {math.degrees(bend.value):.1f}°; "
                    "centre it on the shaft, with the chip square to it and 1 to 2 mm away"
                )
        return 2 * self.rig.magnet_bend_rad * math.sin(self.rig.magnet_phase_rad)

    def _sensor(self, bent_rad: float) -> None:
        # Each start of the rig takes a new zero, so each run has a bias of its own.
        biases = [each for each in self._each_run("bias") if each.sigma <= 0.02] or [_UNKNOWN]
        low = min(value - SPREAD_SIGMAS * sigma for value, sigma in biases)
        high = max(value + SPREAD_SIGMAS * sigma for value, sigma in biases)
        bias = Estimate((low + high) / 2 + bent_rad, (high - low) / 2 / SPREAD_SIGMAS)
        if self._note("sensor bias", "rad", bias, 0.1, "it needs a longer run"):
            spread = max(SPREAD_SIGMAS * bias.sigma, MIN_BIAS_SPREAD_RAD)
            self._set(sensor_bias_rad=round(bias.value, 4), bias_spread_rad=spread)
            worst_rad = max(abs(each.value + bent_rad) for each in biases)
            if worst_rad > BAD_ZERO_RAD:
                warn(
                    f"the pendulum was {math.degrees(worst_rad):.0f}° aside when it was zeroed; "
                    "let it hang freely whenever a command starts, and record again"
                )
        if "motor_gain" in self._estimates:
            return
        for name in TILTS:
            if self._note(name.replace("_", " "), "rad", self._get(name), 0.02, "none stands out"):
                self._set(**{f"{name}_rad": round(self._get(name).value, 4)})
        vibration = self._get("vibration")
        if self._note("vibration", "rad", vibration, 0.001, "it needs the firmware's speeds"):
            # Less than half a count is the noise of the fit itself.
            self._set(vibration_rad=vibration.value if vibration.value > 7.5e-4 else 0)

    def _timing(self) -> None:
        response, lag, trail = map(self._get, ("response_s", "lag_s", "trail_s"))
        # The arm's angle is a step count, so only the pendulum shows the motor trailing its steps.
        if not (trail.sigma <= 0.002 and abs(trail.value) > 2 * trail.sigma):
            trail = Estimate(0.0, 0.0)
        total = Estimate(response.value + trail.value, math.hypot(response.sigma, trail.sigma))
        needs = "the arm must be seen to follow recorded commands"
        if self._note("delay plus lag", "s", total, 0.006, needs):
            total_s = max(total.value, 0.0)
            lag = Estimate(max(lag.value + trail.value, 0), math.hypot(lag.sigma, trail.sigma))
            is_known = self._note("motor lag", "s", lag, 0.002, "only the sum shows")
            lag_s = min(lag.value if is_known else self.rig.motor_lag_s, total_s)
            delay_s = round(total_s - lag_s, 3)  # The twin counts it in whole milliseconds.
            delay_spread_s = max(SPREAD_SIGMAS * total.sigma, MIN_DELAY_SPREAD_S)
            lag_spread_s = min(max(SPREAD_SIGMAS * lag.sigma, MIN_LAG_SPREAD_S), 0.005)
            self._set(delay_s=delay_s, delay_below_s=delay_spread_s, delay_above_s=delay_spread_s)
            self._set(motor_lag_s=round(max(total_s - delay_s, 0), 4))
            self._set(lag_below_s=lag_spread_s, lag_above_s=lag_spread_s)
        self._note(
            "tick jitter",
            "s",
            Estimate(*(round(x, 7) for x in self._get("jitter_s"))),
            math.inf,
            "",
        )
        self._set(tick_jitter_s=round(self._get("jitter_s").value, 4))

    def _motor(self) -> None:
        gain, reaction = self._get("motor_gain"), self._get("reaction")
        if gain.value < -SPREAD_SIGMAS * gain.sigma:
            raise UserError("a positive voltage turns the arm the negative way: negate that column")
        needs = "the voltage must vary while the pendulum swings"
        is_known = self._note("motor gain", "rad/s²/V", gain, 0.1 * gain.value, needs)
        if self._note("reaction", "", reaction, 0.1, needs) and self.knows("coupling"):
            self._share_inertia(reaction.value)
        else:
            is_known = False
        if not is_known:
            if missing := self.rig.missing_constants:
                raise UserError(f"the recording does not determine {' or '.join(missing)}: {needs}")
            return
        rig, inertia, drag = self.rig, self.rig.turning_inertia_kg_m2, self._get("drag")
        # Motion shows only the sum of back-EMF and friction, so a known kt stays if it can.
        self._note("drag", "/s", drag, math.inf, "")
        kt_nm_a = drag.value / gain.value / rig.gear_ratio
        most_nm_a = kt_nm_a + SPREAD_SIGMAS * drag.sigma / gain.value / rig.gear_ratio
        if rig.motor_kt_nm_a and rig.motor_kt_nm_a <= most_nm_a:
            kt_nm_a = rig.motor_kt_nm_a
        geared_nm_a = rig.gear_ratio * max(kt_nm_a, 1e-4)
        self._set(
            motor_kt_nm_a=geared_nm_a / rig.gear_ratio,
            motor_resistance_ohm=rig.gear_efficiency * geared_nm_a / (gain.value * inertia),
            arm_viscous_friction_nm_s=round(
                max(drag.value - gain.value * geared_nm_a, 0) * inertia, 12
            ),
        )
        for name, key, label, unit, scale in (
            ("spring", "arm_spring_nm_rad", "cable", "N·m/rad", inertia),
            ("arm_dry", "arm_dry_friction_nm", "arm's friction", "N·m", inertia),
            ("dead_band_v", "dead_band_v", "dead band", "V", 1.0),
        ):
            found = Estimate(*(each * scale for each in self._get(name)))
            self._note(label, unit, found, math.inf, "")
            self._set(**{key: round(found.value, 9)})
        counts = {name: each.value for name, each in self._estimates.items() if "counts" in name}
        self.rig = self.rig.replace(**counts)

    def _share_inertia(self, reaction: float) -> None:
        """Give the arm the inertia that goes with this reaction, and the pendulum's mass."""
        mass_kg, length_m = self.rig.pendulum_mass_kg, GRAVITY_M_S2 / self.rig.swing_freq_rad_s**2
        # A pendulum whose mass lay further in would leave the arm no inertia of its own.
        com_m = max(self.rig.pendulum_com_m, length_m * (0.1 + 0.9 * reaction))
        self._set(pendulum_com_m=com_m, pendulum_inertia_kg_m2=mass_kg * com_m * (length_m - com_m))
        tip = mass_kg * self.rig.arm_length_m**2
        self._set(arm_inertia_kg_m2=tip * (com_m / length_m / reaction - 1))

    def _caps(self) -> None:
        if "steps_per_rev" in self._estimates:
            self.rig = self.rig.replace(steps_per_rev=self._get("steps_per_rev").value)
        needs = "the arm was not seen held at it"
        caps = [
            (cap, run)
            for cap, run in zip(self._each_run("speed_cap"), self._runs, strict=True)
            if cap.sigma <= 0.03 * cap.value
        ]
        cap, run = max(caps, key=lambda pair: pair[0].value, default=(_UNKNOWN, self._runs[0]))
        if self._note("speed cap", "rad/s", cap, math.inf if caps else 0, needs):
            asked, listed = run.contract.max_velocity_rad_s, self.rig.max_velocity_rad_s
            margin = max(SPREAD_SIGMAS * cap.sigma, 0.01 * cap.value)
            if abs(cap.value - asked) <= margin:  # The policy's cap: the rig's is no lower.
                self._set(max_velocity_rad_s=max(asked, listed))
            elif abs(cap.value - listed) > margin:
                self._set(max_velocity_rad_s=cap.value)
        if "accel_gain" not in self._estimates:
            return
        accel_cap, gain = self._get("accel_cap"), self._get("accel_gain")
        asked = max(run.contract.max_accel_rad_s2 for run in self._runs)
        if accel_cap.sigma <= 0.05 * accel_cap.value and accel_cap.value < 0.9 * asked:
            self._note("acceleration cap", "rad/s²", accel_cap, math.inf, "")
            self._set(max_accel_rad_s2=accel_cap.value)
        step_rad = 2 * math.pi / self.rig.steps_per_rev
        skip = Estimate(*(each / step_rad for each in self._get("skip_rad")))
        if self.rig.has_stepper and self._note(
            "ramp skip", "steps", skip, 0.1, "the arm must reverse often"
        ):
            is_real = skip.value > max(SPREAD_SIGMAS * skip.sigma, 0.02)
            self._set(ramp_skip_steps=skip.value if is_real else 0)
        if abs(gain.value - 1) > max(0.1, SPREAD_SIGMAS * gain.sigma):
            notice = f"the arm makes {gain.value:.2f} times the acceleration that it is commanded"
            warn(notice + ", which the twin does not model")
