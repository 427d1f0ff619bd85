"""`SerialPort` on a real pseudo-terminal."""

import errno
import os
import time

import pytest
import serial
from serial.tools.list_ports_common import ListPortInfo

from furuta_ros.contract import RigFault
from furuta_ros.drivers import port as ports
from furuta_ros.errors import UserError


def test_a_port_is_exclusive_and_its_loss_is_a_fault():
    master, slave = os.openpty()
    port = ports.SerialPort(os.ttyname(slave))
    with pytest.raises(UserError, match="in use"):
        ports.SerialPort(port.name)
    os.write(master, b"\r\n\x03")
    assert port.read(5.0) == b"\r\n\x03"
    os.close(master)
    for call in (lambda: port.read(5.0), lambda: port.write(b"x")):
        with pytest.raises(RigFault, match="port lost"):
            call()
    port.close()
    os.close(slave)


def test_what_is_no_port_is_explained(tmp_path):
    with pytest.raises(UserError, match=r"does not exist.*brltty"):
        ports.SerialPort(str(tmp_path / "ttyUSB0"))
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="not a serial port"):
        ports.SerialPort(str(tmp_path / "file"))


def test_a_missing_permission_names_the_group(monkeypatch):
    def deny(*_, **__):  # File modes do not stop root, who may be running the tests.
        raise serial.SerialException(errno.EACCES, "denied")

    monkeypatch.setattr(serial, "Serial", deny)
    with pytest.raises(UserError, match="dialout"):
        ports.SerialPort("ttyUSB0")


def test_with_no_port_given_the_only_usb_port_is_used(monkeypatch):
    found = [ListPortInfo(name, skip_link_detection=True) for name in ("ttyS0", "usb1", "usb2")]
    monkeypatch.setattr(ports, "comports", lambda: found)
    with pytest.raises(UserError, match="no USB serial port"):
        ports.choose_port(None)
    found[1].vid = 0x1A86
    assert ports.choose_port("") == "usb1"
    found[2].vid = 0x0403
    with pytest.raises(UserError, match=r"several.*usb1.*usb2"):
        ports.choose_port(None)


def test_a_pause_during_a_write_is_no_lost_port_but_a_full_port_is(monkeypatch):
    board, host = os.openpty()
    port, write = ports.SerialPort(os.ttyname(host)), os.write
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda *given: (write(*given), time.sleep(0.1))[0])
        port.write(b"hello")
    assert os.read(board, 9) == b"hello"
    with pytest.raises(RigFault, match="port lost"):
        for _ in range(1000):
            port.write(bytes(4096))
    port.close()
    os.close(board)
    os.close(host)
