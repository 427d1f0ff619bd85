"""A recording's notes: all of it that is no sample. Bags, CSV files and logs store them alike.

They are one JSON object. The contract's keys stand in it as they are, and the wiring's after
`wiring_`. Version 1 had nothing else.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ValidationError

from furuta_ros.contract import Contract, RigParams
from furuta_ros.contract.keys import require_version
from furuta_ros.contract.rig_file import WIRING_KEYS
from furuta_ros.errors import UserError
from furuta_ros.recordings.recording import Ending, Recording
from furuta_ros.sim.envelope import Envelope

NOTES_VERSION = 2
MAX_NOTES_BYTES = 1 << 20
WIRING_PREFIX = "wiring_"


class _Notes(BaseModel):
    """The keys that version 2 added."""

    policy: str = ""
    made_for: Envelope | None = None
    missed_ticks: int | None = None
    endings: list[Ending] = []


def encode_notes(recording: Recording) -> str:
    """The notes as JSON."""
    notes: dict[str, Any] = {"format_version": NOTES_VERSION}
    notes |= recording.contract.model_dump() if recording.contract else {}
    notes |= {WIRING_PREFIX + key: value for key, value in recording.wiring.items()}
    return json.dumps(notes | {key: getattr(recording, key) for key in _Notes.model_fields})


def decode_notes(text: str | bytes) -> dict[str, Any]:
    """The keys in stored JSON. Raises `UserError`."""
    try:
        return dict(json.loads(text[:MAX_NOTES_BYTES] or "{}"))
    except (ValueError, TypeError, RecursionError):
        raise UserError("its notes, which hold its contract and wiring, are damaged") from None


def with_notes(recording: Recording, keys: Mapping[str, Any]) -> Recording:
    """The recording with all that stored notes say of it. Raises `UserError`."""
    require_version(keys.get("format_version", 1), NOTES_VERSION, recording.name)
    try:
        notes = dict(_Notes.model_validate(keys))
    except ValidationError as error:
        raise UserError(f"its note {error.errors()[0]['loc'][0]} is damaged") from None
    notes["policy"] = printable(notes["policy"])
    notes["endings"] = [Ending(t, *map(printable, words)) for t, *words in notes["endings"]]
    wiring = {key: keys[WIRING_PREFIX + key] for key in WIRING_KEYS if WIRING_PREFIX + key in keys}
    notes["wiring"] = RigParams.parse(wiring, "its wiring").model_dump(exclude_unset=True)
    if own := {key: value for key, value in keys.items() if key in Contract.model_fields}:
        contract = Contract.parse(own, "its contract")
        notes |= {"contract": contract, "contract_id": contract.identity}
    return replace(recording, **notes)


def printable(text: object) -> str:
    """A short line of a file's text, which cannot steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in str(text)[:500])
