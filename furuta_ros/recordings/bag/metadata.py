"""A bag's metadata, and our notes in it.

`metadata.yaml` is written last, so a crash loses it, and so does copying the `.mcap` file alone.
That file therefore starts with the notes. If it was closed, it also ends with all of the metadata.
"""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from furuta_ros.errors import UserError
from furuta_ros.recordings.bag.files import bag_metadata
from furuta_ros.recordings.notes import WIRING_PREFIX, decode_notes
from furuta_ros.recordings.recording import require_sample_count

NEWEST_BAG_VERSION = 9
NOTES_RECORD, NOTES_KEY = "furuta_ros", "furuta_notes"
_MAX_BYTES = 256 * 1024
_UNREADABLE = (OSError, yaml.YAMLError, ValidationError, LookupError, TypeError, RecursionError)


class _Topic(BaseModel):
    name: str


class _Count(BaseModel):
    topic_metadata: _Topic
    message_count: int


class _Metadata(BaseModel):
    """The keys of a bag's metadata that are used here."""

    version: int = 0
    relative_file_paths: list[str] = []
    topics_with_message_count: list[_Count] = []
    custom_data: dict[str, str] | str = ""


def read_notes(path: Path) -> dict[str, Any]:
    """The notes of a bag's folder, or of one of its files. Refuses a bag too new or too large."""
    metadata, folder = _Metadata(), path if path.is_dir() else path.parent
    with contextlib.suppress(*_UNREADABLE), (folder / "metadata.yaml").open("rb") as file:
        document = yaml.load(file.read(_MAX_BYTES), yaml.BaseLoader)
        metadata = _Metadata.model_validate(document["rosbag2_bagfile_information"])
    if path.is_dir():
        _check(metadata)
    is_listed = path.is_dir() or path.name in metadata.relative_file_paths
    stored = (metadata.custom_data if is_listed else "") or _stored_in_mcap(path)
    if not isinstance(stored, dict):
        return {}
    return decode_notes(stored[NOTES_KEY]) if NOTES_KEY in stored else _from_version_1(stored)


def _check(metadata: _Metadata) -> None:
    if metadata.version > NEWEST_BAG_VERSION:
        raise UserError(
            f"it has rosbag2 version {metadata.version}, but this release reads up to "
            f"{NEWEST_BAG_VERSION}; upgrade furuta_ros"
        )
    for count in metadata.topics_with_message_count:
        if count.topic_metadata.name.endswith("/joint_states"):
            require_sample_count(count.message_count)


def _stored_in_mcap(path: Path) -> dict[str, str] | str:
    records = bag_metadata(path)
    with contextlib.suppress(*_UNREADABLE):
        text = records["rosbag2"]["serialized_metadata"][:_MAX_BYTES]
        return _Metadata.model_validate(yaml.load(text, yaml.BaseLoader)).custom_data
    return records.get(NOTES_RECORD, "")


def _from_version_1(stored: Mapping[str, str]) -> dict[str, Any]:
    """It kept the contract, the wiring and the policy's range of rigs under a key each."""
    names = ("contract", "wiring", "made_for")
    notes, wiring, made_for = (decode_notes(stored.get(f"furuta_{name}", "")) for name in names)
    made_for.pop("format_version", None)
    notes |= {WIRING_PREFIX + key: value for key, value in wiring.items()}
    return notes | {"made_for": made_for or None}
