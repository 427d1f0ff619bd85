"""The files of a rosbag2: MCAP or SQLite, whole or split, plain or compressed."""

import io
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from furuta_ros.errors import UserError, warn
from furuta_ros.recordings.bag.mcap_file import Message, mcap_messages, mcap_metadata, zstd

MAX_MESSAGE_BYTES = 64 * 1024  # Of the types that are read. They take a few hundred.
MAX_UNPACKED_SQLITE_BYTES = 4 << 30
STORAGE_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # A serialised message starts with a zero.
_QUERY = """SELECT name, type, substr(data, 1, ?) FROM messages JOIN topics ON topics.id = topic_id
            WHERE type IN ({}) ORDER BY messages.id"""


def bag_messages(path: Path, type_names: frozenset[str]) -> Iterator[Message]:
    """The messages of some types in a bag's folder, or in one of its files."""
    damaged, is_empty = [], True
    for file in _storage_files(path) if path.is_dir() else [path]:
        try:
            for message in _file_messages(file, type_names):
                is_empty = False
                yield message._replace(content=_unpacked(message.content))
        except (EOFError, RuntimeError, sqlite3.DatabaseError, zstd.ZstdError):
            damaged.append(file.name)  # lz4 raises RuntimeError.
    if damaged and is_empty:
        raise UserError(f"{damaged[0]} is empty, damaged or cut short before its first sample")
    if damaged:
        warn(f"{damaged[0]} is cut short or damaged; using what comes before that")


def bag_metadata(path: Path) -> dict[str, dict[str, str]]:
    """The metadata records of a bag's first MCAP file. `bag_messages` tells of any damage."""
    first = _storage_files(path)[0] if path.is_dir() else path
    if ".mcap" in first.suffixes[-2:]:
        with suppress(UserError, zstd.ZstdError), _open(first) as file:
            return mcap_metadata(file)
    return {}


def _open(path: Path) -> io.BufferedIOBase:
    file: io.BufferedIOBase = zstd.open(path) if path.suffix == ".zstd" else path.open("rb")
    return file


def _storage_files(folder: Path) -> list[Path]:
    names = {file.name for file in folder.iterdir() if file.name.endswith(STORAGE_SUFFIXES)}
    # A crash during compression leaves half a copy beside the whole file.
    names -= {f"{name}.zstd" for name in names}
    names = {name for name in names if not name.startswith(".")}
    if not names:
        raise UserError("it holds no .mcap or .db3 file, so it is no rosbag2")
    return [folder / name for name in sorted(names, key=lambda name: (len(name), name))]


def _file_messages(path: Path, type_names: frozenset[str]) -> Iterator[Message]:
    if ".mcap" in path.suffixes[-2:]:
        with _open(path) as file:
            yield from mcap_messages(file, type_names)
        return
    # Opening a database in place would write beside it, or ignore the journal that a crash left.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "bag.db3")
        _copy_database(path, copy)
        with closing(sqlite3.connect(copy)) as database:
            database.execute("PRAGMA writable_schema = ON")  # Tolerates a file that is cut short.
            query = _QUERY.format(", ".join("?" * len(type_names)))
            texts = _definitions(database)
            for topic, name, content in database.execute(query, (MAX_MESSAGE_BYTES, *type_names)):
                yield Message(topic, name, content, texts.get(name, ""))


def _definitions(database: sqlite3.Connection) -> dict[str, str]:
    """Bags from before ROS 2 Iron store none."""
    if not database.execute("PRAGMA table_info(message_definitions)").fetchall():
        return {}
    query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
    return {name: text for name, text in database.execute(query) if isinstance(text, str)}


def _copy_database(path: Path, copy: Path) -> None:
    with _open(path) as source:
        block = source.read(1 << 20)
        if not block.startswith(b"SQLite format 3"):
            raise sqlite3.DatabaseError
        with copy.open("wb") as target:
            while block:
                target.write(block)
                if target.tell() > MAX_UNPACKED_SQLITE_BYTES:
                    limit = f"{MAX_UNPACKED_SQLITE_BYTES >> 30} GiB"
                    raise UserError(f"{path.name} is over the limit of {limit}; split it")
                block = source.read(1 << 20)
    for suffix in ("-wal", "-journal"):
        if Path(f"{path}{suffix}").is_file():
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")


def _unpacked(content: bytes) -> bytes:
    if not isinstance(content, bytes):
        raise sqlite3.DatabaseError
    if not content.startswith(_ZSTD_MAGIC):
        return content
    unpacked: bytes = zstd.ZstdDecompressor().decompress(content, MAX_MESSAGE_BYTES)
    return unpacked
