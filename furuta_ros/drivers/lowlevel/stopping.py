"""Stopping a board that runs LowLevelServer. It works by the clock, so it needs no reply."""

from furuta_ros.drivers.lowlevel import wire
from furuta_ros.drivers.lowlevel.motion import speed_after, stopping_ramp
from furuta_ros.drivers.port import Port
from furuta_ros.model.dynamics import clip

SETTLE_S = 0.025  # For the steps that the sketch has planned ahead.
# A board that is waiting for a payload swallows up to four bytes.
SWITCH_OFF = wire.DISENGAGE * 5


def ramp_down(port: Port, speed_rad_s: float, accel_rad_s2: float) -> None:
    """Brake from a speed, which has the sign of the board's commands."""
    for accel, seconds in stopping_ramp(speed_rad_s, accel_rad_s2):
        port.write(wire.pack_acceleration(accel))
        port.sleep(seconds)
    port.write(wire.pack_acceleration(0.0))
    port.sleep(SETTLE_S)


def stop_unattended(
    speed_rad_s: float,
    accel_rad_s2: float,
    speed_cap: float,
    stop_accel: float,
    port: Port,
    elapsed_s: float,
) -> None:
    """Stop an arm that had this speed and acceleration `elapsed_s` ago. The guard calls it."""
    speed = clip(speed_after(speed_rad_s, accel_rad_s2, elapsed_s), -speed_cap, speed_cap)
    ramp_down(port, speed, stop_accel)
    port.write(SWITCH_OFF)
