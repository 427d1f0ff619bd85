"""The firmware's images and the emulator, built in the user's cache: ours may be read-only."""

import hashlib
import os
import struct
import subprocess
import tempfile
from pathlib import Path

from furuta_ros.errors import UserError
from furuta_ros.resources import share_dir

_RECORD_BYTES = 16


def firmware_image() -> Path:
    """The firmware as Intel HEX. It ships ready-made, and is built only from an edited source."""
    source = share_dir() / "firmware"
    listing = (source / "shipped/sources.sha256").read_text().splitlines()
    shipped, present = dict(line.split()[::-1] for line in listing), {}
    for file in (*source.glob("avr/*.[ch]"), *source.glob("core/**/*.[ch]")):
        content = file.read_text("utf-8").encode()  # Git may have given it Windows's line endings.
        present[file.relative_to(source).as_posix()] = hashlib.sha256(content).hexdigest()
    if present == shipped:
        return source / "shipped" / "furuta.hex"
    return build("furuta.hex", "make gcc-avr avr-libc")


def image_with(program: bytes) -> Path:
    """Intel HEX, in the cache. `program` replaces the empty one with which the firmware ends."""
    *code, no_program, end = firmware_image().read_text().split()
    address = int(no_program[3:7], 16)
    for start in range(0, len(program), _RECORD_BYTES):
        data = program[start : start + _RECORD_BYTES]
        record = struct.pack(">BHB", len(data), address + start, 0) + data
        code.append(f":{record.hex()}{-sum(record) % 256:02x}".upper())
    text = "\n".join([*code, end, ""])
    image = cache_folder() / f"furuta-{hashlib.sha256(text.encode()).hexdigest()[:16]}.hex"
    with tempfile.TemporaryDirectory(dir=image.parent) as scratch:
        Path(scratch, image.name).write_text(text)
        return Path(scratch, image.name).replace(image)


def build(name: str, packages: str) -> Path:
    """The product `name` of the Makefile. `packages` are the Debian packages that it needs."""
    source = share_dir() / "firmware"
    digest = hashlib.sha256()
    for path in [source / "Makefile", *sorted(source.glob("**/*.[ch]"))]:
        digest.update(path.read_bytes())
    product = cache_folder() / f"firmware-{digest.hexdigest()[:16]}" / name
    if product.exists():
        return product
    product.parent.mkdir(parents=True, exist_ok=True)
    # Built aside and then moved, so that two processes never see each other's half-made files.
    with tempfile.TemporaryDirectory(dir=product.parent) as scratch:
        command = ["make", "-s", "-C", str(source), f"BUILD={scratch}", f"{scratch}/{name}"]
        done = run_tool(command, packages)
        if done.returncode:
            raise UserError(
                f"cannot build {name}; `sudo apt install {packages}` gives what it needs.\n"
                + done.stdout.strip()[-1000:]
            )
        Path(scratch, name).replace(product)
    return product


def cache_folder() -> Path:
    """Where all that is built is kept."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "furuta_ros"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_tool(command: list[str], packages: str) -> subprocess.CompletedProcess[str]:
    """Run a program, with both of its outputs in `stdout`."""
    try:
        return subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
    except FileNotFoundError:
        raise UserError(f"{command[0]} is missing: sudo apt install {packages}") from None
