"""The Arduino library, which is put together from `firmware/arduino` and `firmware/core`."""

import hashlib
import io
import tempfile
import zipfile
from pathlib import Path

from furuta_ros.drivers.firmware.build import cache_folder, run_tool
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.resources import share_dir

_PACKAGES = "arduino-builder arduino-core-avr"
_BUILDER = ["arduino-builder", "-fqbn", "arduino:avr:uno", "-tools", "/usr/bin"]
_BUILDER += ["-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"]
# Debian 12's own Arduino core does not compile without this.
_BUILDER += ["-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"]


def library_zip() -> bytes:
    """The library, as the Arduino IDE installs it. The same source gives the same bytes."""
    port, core = share_dir() / "firmware" / "arduino", share_dir() / "firmware" / "core"
    files = {each.relative_to(port).as_posix(): each for each in port.rglob("*.*")}
    files |= {f"src/core/{each.name}": each for each in core.glob("*.[ch]")}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, file in sorted(files.items()):
            entry = zipfile.ZipInfo(f"Furuta/{name}")
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, file.read_bytes())
    return content.getvalue()


def sketch_image(name: str) -> Path:
    """One of the library's examples, or a sketch's file, built from the zip for an Uno."""
    folder = share_dir() / "firmware" / "arduino" / "examples"
    examples = {each.stem: each for each in folder.glob("*/*.ino")}
    sketch = examples.get(name.lower(), Path(name).expanduser())
    if not sketch.is_file():
        raise unknown_name("sketch", name, [*examples, "FILE.ino"])
    archive = library_zip()
    sources = [
        each.read_bytes() for each in sorted(sketch.parent.glob("*.[chi]*")) if each.is_file()
    ]
    digest = hashlib.sha256(b"".join([archive, sketch.name.encode(), *sources])).hexdigest()[:16]
    if (image := cache_folder() / f"sketch-{digest}.hex").exists():
        return image
    with tempfile.TemporaryDirectory(dir=image.parent) as scratch:
        libraries, built = Path(scratch, "libraries"), Path(scratch, "built")
        zipfile.ZipFile(io.BytesIO(archive)).extractall(libraries)
        built.mkdir()
        places = ["-libraries", str(libraries), "-build-path", str(built), str(sketch.absolute())]
        if (done := run_tool([*_BUILDER, *places], _PACKAGES)).returncode:
            raise UserError(f"{name} does not compile for an Uno:\n{done.stdout.strip()[-1500:]}")
        return (built / f"{sketch.name}.hex").replace(image)
