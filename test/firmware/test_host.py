"""The register-free logic, built for the host with sanitizers."""

import shutil
import subprocess

import pytest

from furuta_ros.drivers.firmware import build
from furuta_ros.resources import share_dir

PROGRAMS = "test_core", "test_standalone", "test_rig", "fuzz_protocol"


def test_the_unit_tests_and_the_fuzzer_pass_under_sanitizers(tmp_path):
    command = ["make", "-s", "-C", share_dir() / "firmware", f"BUILD={tmp_path}", "WERROR=-Werror"]
    command += ["check", "image", "emulator"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"{name} passed" in done.stdout for name in PROGRAMS)


@pytest.mark.long
def test_they_pass_on_a_cortex_m_too(tmp_path):
    command = ["make", "-s", "-C", share_dir() / "firmware", f"BUILD={tmp_path}", "WERROR=-Werror"]
    done = subprocess.run([*command, "check-arm"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"{name} passed" in done.stdout + done.stderr for name in PROGRAMS)


def test_the_shipped_image_is_that_of_the_source_and_needs_no_compiler(monkeypatch, tmp_path):
    """If this fails after a change to the firmware, run `make -C firmware shipped`."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert build.firmware_image() == share_dir() / "firmware" / "shipped" / "furuta.hex"
    assert build.image_with(bytes(40)).is_relative_to(tmp_path)


def test_an_edited_source_is_built_despite_a_warning(monkeypatch, tmp_path):
    source = shutil.copytree(share_dir() / "firmware", tmp_path / "firmware")
    monkeypatch.setattr(build, "share_dir", lambda: tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    file = source / "core" / "motion.c"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert build.firmware_image().parent.name == "shipped"
    file.write_text(file.read_text() + "static int unused;\n")
    assert build.firmware_image().is_relative_to(tmp_path / "cache")
