"""A bag's metadata, with our notes in it: the contract, the wiring and the policy's range of rigs.

`metadata.yaml` is written last, so a crash loses it, and so does copying the `.mcap` file alone.
That file therefore starts with the notes. If it was closed, it also ends with all of the metadata.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from furuta_ros.contract import Contract
from furuta_ros.contract.keys import require_version
from furuta_ros.errors import UserError
from furuta_ros.recordings.bag.files import bag_metadata
from furuta_ros.recordings.recording import WIRING_VERSION, parse_wiring, require_sample_count
from furuta_ros.sim.envelope import ENVELOPE_VERSION, Envelope

NEWEST_BAG_VERSION = 9
NOTES_VERSION, NOTES_RECORD = 1, "furuta_ros"
_MAX_BYTES = 256 * 1024
_UNREADABLE = (OSError, yaml.YAMLError, ValidationError, LookupError, TypeError, RecursionError)


def encode_notes(
    contract: Contract, wiring: Mapping[str, Any], made_for: Envelope
) -> dict[str, str]:
    """The notes as rosbag2's custom data, which `Metadata` reads."""
    notes = {
        "furuta_format_version": NOTES_VERSION,
        "furuta_contract": contract.model_dump(),
        "furuta_wiring": {"format_version": WIRING_VERSION, **wiring},
        "furuta_made_for": {"format_version": ENVELOPE_VERSION} | made_for._asdict(),
    }
    return {key: json.dumps(value) for key, value in notes.items()}


class _Topic(BaseModel):
    name: str


class _Count(BaseModel):
    topic_metadata: _Topic
    message_count: int


class Metadata(BaseModel):
    """The keys of a bag's metadata that are used here."""

    version: int = 0
    relative_file_paths: list[str] = []
    topics_with_message_count: list[_Count] = []
    custom_data: dict[str, str] | str = ""

    @classmethod
    def read(cls, path: Path) -> "Metadata":
        """That of a bag's folder, or of one of its files. Refuses a bag too new or too large."""
        metadata = cls._from_yaml(path if path.is_dir() else path.parent)
        if not path.is_dir():  # Of the whole bag's metadata, only the notes hold for one file.
            is_listed = path.name in metadata.relative_file_paths
            metadata = cls(custom_data=metadata.custom_data if is_listed else "")
        if metadata.version > NEWEST_BAG_VERSION:
            raise UserError(
                f"it has rosbag2 version {metadata.version}, but this release reads up to "
                f"{NEWEST_BAG_VERSION}; upgrade furuta_ros"
            )
        for count in metadata.topics_with_message_count:
            if count.topic_metadata.name.endswith("/joint_states"):
                require_sample_count(count.message_count)
        if not isinstance(metadata.custom_data, dict) or not metadata.custom_data:
            metadata = cls._from_mcap(path)
        if isinstance(notes := metadata.custom_data, dict):
            require_version(notes.get("furuta_format_version", 1), NOTES_VERSION, path)
        return metadata

    @classmethod
    def _from_yaml(cls, folder: Path) -> "Metadata":
        """Empty if it is absent or damaged."""
        try:
            with (folder / "metadata.yaml").open("rb") as file:
                document = yaml.load(file.read(_MAX_BYTES), yaml.BaseLoader)
            return cls.model_validate(document["rosbag2_bagfile_information"])
        except _UNREADABLE:
            return cls()

    @classmethod
    def _from_mcap(cls, path: Path) -> "Metadata":
        records = bag_metadata(path)
        if NOTES_RECORD in records:
            return cls(custom_data=records[NOTES_RECORD])
        try:
            text = records["rosbag2"]["serialized_metadata"][:_MAX_BYTES]
            return cls.model_validate(yaml.load(text, yaml.BaseLoader))
        except _UNREADABLE:
            return cls()

    @property
    def contract(self) -> Contract | None:
        """The contract that this package's recorder stores."""
        try:
            return Contract.parse(keys) if (keys := self._stored("furuta_contract")) else None
        except UserError:
            return None

    @property
    def made_for(self) -> Envelope | None:
        """The rigs that the policy was made for, which this package's recorder stores."""
        keys = self._stored("furuta_made_for")
        if keys.pop("format_version", None) != ENVELOPE_VERSION:
            return None
        try:
            return Envelope(**{key: float(value) for key, value in keys.items()})
        except (TypeError, ValueError):
            return None

    @property
    def wiring(self) -> dict[str, Any]:
        """The rig's wiring that this package's recorder stores."""
        return parse_wiring(self._stored("furuta_wiring"))

    def _stored(self, name: str) -> dict[str, Any]:
        text = self.custom_data.get(name) if isinstance(self.custom_data, dict) else ""
        try:
            return dict(json.loads(text or ""))
        except (ValueError, TypeError, RecursionError):
            return {}
