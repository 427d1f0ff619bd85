"""Who can reach the page."""

import http.client
import socket
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets import InvalidStatus
from websockets.sync.client import connect

from furuta_ros.contract import Sample
from furuta_ros.dashboard import port
from furuta_ros.dashboard.plots import without_flicker
from furuta_ros.dashboard.server import Server
from furuta_ros.errors import UserError
from furuta_ros.recordings.history import History
from furuta_ros.recordings.recording import Recording
from furuta_ros.recordings.tick import Tick


@pytest.fixture(scope="module")
def server():
    server = Server(0)
    server.port = int(server.address.rpartition(":")[2])
    yield server
    server.close()


def get(server, path="/", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def test_it_listens_on_loopback_alone(server):
    (line,) = subprocess.check_output(["ss", "-Htln", f"sport = {server.port}"]).splitlines()
    assert line.split()[3].decode() == f"127.0.0.1:{server.port}"


@pytest.mark.parametrize("path", ["/", "/bar"])
@pytest.mark.parametrize("origin", ["http://site.example", "http://127.0.0.1:1", "null"])
def test_a_foreign_origin_is_refused(server, origin, path):
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://127.0.0.1:{server.port}{path}", origin=origin, proxy=None)


def test_its_own_origin_can_press_the_button(server):
    presses = []
    server.on_button = lambda: presses.append(1)
    with connect(f"ws://127.0.0.1:{server.port}/bar", origin=server.address, proxy=None) as bar:
        bar.send("pressed")
        while not presses:
            bar.recv(10)
    assert presses == [1]


def test_a_foreign_host_is_refused_but_a_tunnel_s_port_is_not(server):
    for host in ("site.example", "localhost.site.example", f"127.0.0.1.example:{server.port}"):
        assert get(server, Host=host).status == 403
    assert get(server, Host="localhost:9000", Origin="http://localhost:9000").status == 200


def test_no_other_site_can_frame_the_page_or_feed_it(server):
    assert "frame-ancestors 'none'" in get(server).headers["Content-Security-Policy"]
    answer = get(server, "/?websocket=ws://site.example")
    assert (answer.status, answer.headers["Location"]) == (302, "/")


@pytest.mark.parametrize(
    "words",
    [
        ("launch", "sim", "web:=true", "web_port:={}"),
        ("demo", "--web-port={}"),
        ("view", "test/fixtures/bag", "--web-port={}"),
        ("emulate", "--link=nano", "--web", "--web-port={}"),
    ],
)
def test_a_busy_port_gets_one_message(furuta, words):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        done = furuta(*(word.format(busy.getsockname()[1]) for word in words))
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "another program uses it" in line


@given(st.lists(st.floats(-np.pi, np.pi), min_size=1))
def test_the_plotted_angle_is_the_true_one(theta):
    shown = without_flicker(np.array(theta))
    assert np.allclose(np.exp(1j * shown), np.exp(1j * np.array(theta)))
    assert np.abs(shown).max() < np.radians(196)


@given(st.integers(2, 400))
def test_the_history_is_the_last_minute_in_order(count):
    history = History(Recording(""), period_s=0.5, span_s=60)
    for number in range(count):
        history.add(Tick(Sample.single(0, number, 0, 0, 0), 1000 + number / 2))
    (episode,) = history.recording().episodes
    assert episode.samples.motor_pos.tolist() == list(range(count))[-121:]


def test_a_second_page_takes_a_free_port_unless_one_was_asked_for(server, monkeypatch):
    with pytest.raises(UserError, match="another program uses it"):
        port.page_socket(server.port)
    monkeypatch.setattr(port, "DEFAULT_PORT", server.port)
    with port.page_socket(server.port) as second:
        assert second.getsockname()[1] != server.port
