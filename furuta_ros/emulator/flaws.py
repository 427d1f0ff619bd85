"""The ways in which cheap parts misbehave. The emulated rig has none unless it is asked to."""

from typing import Literal

import numpy as np
from pydantic import Field

from furuta_ros.contract.frame import ENCODER_COUNTS
from furuta_ros.contract.motor_keys import MotorFlaws

# What the AS5600's STATUS register reads.
ENCODER_STATUS = {"clone": 0x13, "weak-magnet": 0x33}
_DIR_FLIPS_PER_S = 5.0


class Flaws(MotorFlaws):
    """A set of flaws. Each key is also a flag of `furuta emulate`."""

    latency_timer_ms: int = Field(0, ge=0, le=255)
    """The USB adapter passes the board's bytes on only this often. An FTDI's default is 16."""
    dropped_byte_share: float = Field(0.0, ge=0, le=1)
    """This share of the bytes is lost, in each direction."""
    encoder: Literal["good", "clone", "weak-magnet", "slow", "floating-dir"] = "good"
    """A clone reports no magnet, `slow` needs 100 kHz, and a floating DIR pin flips the angle."""
    glitches_per_s: float = Field(0.0, ge=0, le=500)
    """How often a single reading of the encoder is off, by a random amount."""


class Adapter:
    """The USB adapter between the host and the board."""

    def __init__(self, flaws: Flaws, rng: np.random.Generator) -> None:
        self._flaws, self._rng, self._held = flaws, rng, b""

    def carry(self, data: bytes) -> bytes:
        """The bytes that are not lost."""
        if not (data and self._flaws.dropped_byte_share):
            return data
        return bytes(byte for byte in data if self._rng.random() >= self._flaws.dropped_byte_share)

    def to_host(self, data: bytes, time_ms: int) -> bytes:
        """Take in the board's bytes of one millisecond, and return those that the host gets now."""
        self._held += self.carry(data)
        if self._flaws.latency_timer_ms and time_ms % self._flaws.latency_timer_ms:
            return b""
        data, self._held = self._held, b""
        return data


class Encoder:
    """The AS5600's raw angle, with its glitches and its DIR pin."""

    def __init__(self, flaws: Flaws, rng: np.random.Generator) -> None:
        self._flaws, self._rng, self._sign, self._glitch = flaws, rng, 1, 0

    def read(self, counts: int, time_ms: int) -> int:
        """The reading in this millisecond, where a sound encoder would read `counts`."""
        flaws, rng = self._flaws, self._rng
        if flaws.encoder == "floating-dir" and rng.random() < _DIR_FLIPS_PER_S / 1000:
            self._sign = -self._sign
        if flaws.glitches_per_s and time_ms % 2 == 0:  # The board reads every other millisecond.
            is_off = rng.random() < flaws.glitches_per_s / 500
            self._glitch = is_off * round(rng.choice([-1, 1]) * 2 ** rng.uniform(4, 11))
        return (self._sign * counts + self._glitch) % ENCODER_COUNTS
