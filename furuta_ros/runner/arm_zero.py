"""Whether the arm's centre is still where the step count has it, in this process and the next.

Each start takes where the arm stands for its centre. So before the motor first comes on, a note is
stored, and only an arm that was parked takes it back. No kill or loss of power can skip that.
"""

import contextlib
import json
import math
import os
import sys
from io import FileIO
from pathlib import Path
from urllib.parse import quote

from furuta_ros.contract import Fault, RigFault, Sample
from furuta_ros.contract.faults import not_restarted
from furuta_ros.drivers.address import Address
from furuta_ros.drivers.interface import Rig
from furuta_ros.drivers.port import identify_port
from furuta_ros.errors import MALFORMED, UserError
from furuta_ros.storage import try_lock

NOTE_VERSION = 1
CENTRED_RAD, _RESTING_RAD_S = 0.02, 0.3
DRAGGING_RAD = 0.4  # A wider swing can drag an arm whose motor is off.
SLOWEST_HALF_SWING_S = 0.6
_NOTED_STEP_DEG = 3
_MOST_DRIFT_DEG = 3.0  # LowLevelServer parks a step or two off, and over many runs that adds up.
_NOTE_BYTES = 96  # It is always this long, so that one write replaces it.


class ArmZero:
    """Call `leave` before the motor comes on, `follow` with each sample, and `close` last."""

    def __init__(self, rig: Rig, is_centred: bool, counts_dragging: bool = False) -> None:
        """`is_centred` is a person's word that the arm is at its centre now.

        An arm that `counts_dragging` has an encoder of its own, so a swing leaves no doubt.
        """
        self.state = "good"
        """`good`, `doubtful` if the arm may have been dragged, or `lost`."""
        self.fault: RigFault | None = None
        """Why no episode should start."""
        self.has_moved = False
        self._rig, self._counts_dragging = rig, counts_dragging
        self._file: FileIO | None = None
        self._sample: Sample | None = None
        self._swung_s, self._noted_deg = -math.inf, 0.0
        self._drift_deg, fault = (0.0, None) if is_centred else _recall(rig.port_name)
        if fault:
            self.state, self.fault = "lost", fault
        elif is_centred:
            for note in _notes_of(rig.port_name):
                note.unlink(missing_ok=True)
        elif rig.is_unparked:
            self._distrust("lost", RigFault(Fault.NOT_PARKED))
        if rig.start_swing_rad > 2 * DRAGGING_RAD:
            self.doubt()

    @property
    def is_off_centre(self) -> bool:
        """By its count, at the last sample."""
        return bool(self._sample and abs(self._sample.motor_pos.item()) > CENTRED_RAD)

    @property
    def centre_rad(self) -> float:
        """Where to park. An encoder's count is exact, so it makes up for the last run's error."""
        return -math.radians(self._drift_deg) if self._counts_dragging else 0.0

    @property
    def is_swinging(self) -> bool:
        """The pendulum swings widely enough to drag an arm whose motor is off."""
        return bool(self._sample and self._sample.time_s[0] < self._swung_s + SLOWEST_HALF_SWING_S)

    def leave(self) -> None:
        """The arm is about to leave its centre. Raises `RigFault` if no note can be stored."""
        try:
            self._note()
        except OSError as error:
            cause = f"{_folder()} cannot take the note that the arm has moved ({error.strerror})"
            raise RigFault(Fault.REFUSED, cause, "make room there, or set XDG_STATE_HOME") from None
        self.has_moved = True

    def follow(self, sample: Sample, is_motor_on: bool) -> None:
        """Take in the next sample."""
        if not self._rig.is_real or (self._rig.starts_itself and not self.has_moved):
            return
        is_first, self._sample, arm_rad = not self._sample, sample, sample.motor_pos.item()
        if is_first and self.is_off_centre and not (self.has_moved or self._counts_dragging):
            self._distrust("lost", not_restarted())
        if abs(math.remainder(sample.pendulum_pos.item(), math.tau)) > DRAGGING_RAD:
            self._swung_s = sample.time_s.item()
        if not is_motor_on and self.is_swinging:
            self.doubt()
        if self._file and abs(math.degrees(arm_rad) - self._noted_deg) >= _NOTED_STEP_DEG:
            self._noted_deg = math.degrees(arm_rad)
            with contextlib.suppress(OSError):
                self._note()

    def doubt(self) -> None:
        """The pendulum swings with the motor off."""
        if self._rig.is_real and not self._counts_dragging:
            self._distrust("doubtful", RigFault(Fault.ZERO_DOUBTFUL))

    def lose(self) -> None:
        """A fault may have parted the arm from its count."""
        if self.has_moved:
            self.state = "lost"

    def close(self) -> bool:
        """Take the note back if the last sample shows a parked arm. False if it stays."""
        if not (file := self._file):
            return True
        last, is_parked = self._sample, False
        if last and self.state == "good" and abs(last.motor_vel.item()) < _RESTING_RAD_S:
            self._noted_deg = math.degrees(last.motor_pos.item())
            drift_deg = self._drift_deg + self._noted_deg
            is_unsure = self.is_swinging if self._counts_dragging else self.is_off_centre
            is_parked = not is_unsure and abs(drift_deg) < _MOST_DRIFT_DEG
            with contextlib.suppress(OSError):
                self._note(is_parked)
        file.close()
        self._file = None
        if is_parked and not drift_deg:
            Path(file.name).unlink(missing_ok=True)
        return is_parked

    def _distrust(self, state: str, fault: RigFault) -> None:
        if self.state == "good":
            self.state, self.fault = state, fault
            with contextlib.suppress(OSError):  # Then the motor never comes on.
                self._note()

    def _note(self, is_parked: bool = False) -> None:
        if not self._rig.port_name:
            return
        arm_deg = round(self._drift_deg + self._noted_deg, 2)
        text = json.dumps({"format_version": NOTE_VERSION, "arm_deg": arm_deg, "parked": is_parked})
        if not (file := self._file):
            _folder().mkdir(parents=True, exist_ok=True)
            file = FileIO(_note_at(*identify_port(self._rig.port_name)[:2]), "w")
            try_lock(file.fileno())
        file.seek(0)
        file.write(text.ljust(_NOTE_BYTES).encode())
        if not self._file:
            os.fsync(file.fileno())
            self._file = file


def confirm_centre(address: Address, is_centred: bool, has_page: bool = False) -> bool:
    """Before a start: if the arm was not parked, have the user centre it. True once they have.

    It asks at a terminal, leaves the asking to a page, and otherwise raises `UserError`.
    """
    if is_centred or has_page or not (fault := _recall(address.name)[1]):
        return is_centred
    if not ask_to_centre(fault):
        raise UserError(str(fault))
    return True


def ask_to_centre(fault: RigFault) -> bool:
    """True if there is a terminal, and its user says that the arm is now centred."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # An Enter that was typed ahead is no answer.
    cause = fault.cause[0].upper() + fault.cause[1:]
    cure = "centre the arm by hand" if fault.cure == fault.fault.cure else fault.cure
    print(f"{cause}. Please {cure}, and then press Enter.", file=sys.stderr, flush=True)
    return sys.stdin.readline() == "\n"


def _recall(port_name: str) -> tuple[float, RigFault | None]:
    """How many degrees off its centre the rig's arm was parked, or the fault that it was not."""
    arm_deg = 0.0
    for note in _notes_of(port_name):
        cause = Fault.NOT_PARKED.cause
        with contextlib.suppress(OSError, *MALFORMED), note.open("rb") as file:
            if not try_lock(file.fileno()):  # That run goes on, so its port will not open.
                continue
            content = json.load(file)
            arm_deg = float(content["arm_deg"])
            if content["parked"] is True:
                continue
            cause += f". It last counted {arm_deg:+.0f}°, and a falling pendulum drags it further"
        return 0.0, RigFault(Fault.NOT_PARKED, cause)
    return arm_deg, None


def _notes_of(port_name: str) -> list[Path]:
    """This rig's notes. It may have been in another USB socket, unless its like is there now."""
    if not port_name:
        return []
    kind, _, others = identify_port(port_name)
    notes = set(_folder().glob(_note_at(kind, "").name.replace("@", "@*")))
    return sorted(notes - {_note_at(kind, socket) for socket in others})


def _note_at(kind: str, socket: str) -> Path:
    return _folder() / f"{quote(kind, safe='')[-180:]}@{quote(socket, safe='')}.json"


def _folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state / "furuta_ros" / "unparked"
