"""The options of the commands that read a recording."""

from pathlib import Path
from typing import Any

from furuta_ros import api
from furuta_ros.cli.command import Command, one_of, option, parse_pairs, without_none
from furuta_ros.recordings.layout import ANGLE_UNITS, PENDULUM_ZEROS, TIME_UNITS
from furuta_ros.recordings.recording import Recording


class ReadsRecordings(Command):
    namespace: str | None = option("NAME")
    """Which rig to read, if a bag holds several."""
    columns: str | None = option("time=HEADER,...")
    """A CSV's own headers for time, arm, pendulum, action and so on."""
    joints: str | None = option("arm=NAME,pendulum=NAME")
    """A bag's own joints."""
    angle_unit: str | None = option(type=one_of(ANGLE_UNITS))
    """The unit, for a CSV file whose header does not say."""
    time_unit: str | None = option(type=one_of(TIME_UNITS))
    """The unit, for a CSV file whose header does not say."""
    pendulum_zero: str | None = option(type=one_of(PENDULUM_ZEROS))
    """Where the pendulum's angle is 0, for a log whose motion does not show it."""

    @property
    def layout(self) -> dict[str, Any]:
        """Those of these options that were given, as they were typed."""
        return without_none(self.pick(*ReadsRecordings.model_fields))

    def read(self, path: str | Path, *ignored: str) -> Recording:
        """The recording, by these options but for the `ignored` ones."""
        given = {name: value for name, value in self.layout.items() if name not in ignored}
        for name in given.keys() & {"columns", "joints"}:
            pairs = parse_pairs(given[name].split(","))
            given[name] = {key.strip().lower(): each.strip() for key, each in pairs.items()}
        return api.load_recording(path, **given)
