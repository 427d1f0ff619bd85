"""A bag's `metadata.yaml`. It is written last and a crash loses it, so nothing depends on it."""

import json
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from furuta_ros.analysis.envelope import ENVELOPE_VERSION, Envelope
from furuta_ros.analysis.recordings.recording import parse_wiring, require_sample_count
from furuta_ros.contract import Contract
from furuta_ros.errors import UserError

NEWEST_BAG_VERSION = 9
_MAX_BYTES = 256 * 1024


class _Topic(BaseModel):
    name: str


class _Count(BaseModel):
    topic_metadata: _Topic
    message_count: int


class Metadata(BaseModel):
    """The keys of a bag's metadata that are used here."""

    version: int = 0
    topics_with_message_count: list[_Count] = []
    custom_data: dict[str, str] | str = ""

    @classmethod
    def read(cls, folder: Path) -> "Metadata":
        """Empty if it is absent or damaged. Refuses a bag that it shows to be too new or large."""
        try:
            with (folder / "metadata.yaml").open("rb") as file:
                document = yaml.load(file.read(_MAX_BYTES), yaml.BaseLoader)
            metadata = cls.model_validate(document["rosbag2_bagfile_information"])
        except (OSError, yaml.YAMLError, ValidationError, LookupError, TypeError, RecursionError):
            return cls()
        if metadata.version > NEWEST_BAG_VERSION:
            raise UserError(
                f"it has rosbag2 version {metadata.version}, but this release reads up to "
                f"{NEWEST_BAG_VERSION}; upgrade furuta_ros"
            )
        for count in metadata.topics_with_message_count:
            if count.topic_metadata.name.endswith("/joint_states"):
                require_sample_count(count.message_count)
        return metadata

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
