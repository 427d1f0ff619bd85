import ast
import json
import shutil
import sys

import pytest
import yaml

from furuta_ros.analysis.recordings.bag.tables import typestore
from furuta_ros.contract.rig_file import read_rig
from furuta_ros.errors import UserError
from furuta_ros.graph.description import describe
from furuta_ros.resources import share_dir
from furuta_ros.sim.urdf import build_urdf


def test_a_missing_tool_or_display_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(UserError, match="needs robot_state_publisher and rviz2"):
        describe("sim", {"rviz": "true"})
    with pytest.raises(UserError, match="viewer:=true needs a display"):
        describe("sim", {"viewer": "true"})


def test_rviz_gets_the_urdf_of_the_rig_file(monkeypatch, tmp_path):
    for name in ("robot_state_publisher", "rviz2"):  # Only looked for, never run.
        (tmp_path / "lib" / name).mkdir(parents=True)
        (tmp_path / "lib" / name / name).touch()
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.setenv("DISPLAY", ":0")
    (tmp_path / "rig.yaml").write_text("arm_length_m: 0.09")
    *_, publisher, rviz = describe("sim", {"rviz": "true", "rig": str(tmp_path / "rig.yaml")}).nodes
    urdf = publisher.parameters["robot_description"]
    assert urdf == build_urdf(read_rig(tmp_path / "rig.yaml"))
    assert publisher.role == rviz.role == "expendable"
    with open(rviz.command[2]) as file:  # noqa: PTH123
        frame = yaml.safe_load(file)["Visualization Manager"]["Global Options"]["Fixed Frame"]
    assert f'<link name="{frame}">' in urdf


def test_the_rqt_layout_plots_fields_that_exist():
    layout = json.loads((share_dir() / "config" / "furuta.perspective").read_text())
    plots = layout["groups"]["pluginmanager"]["groups"].values()
    paths = [ast.literal_eval(p["groups"]["plugin"]["keys"]["topics"]["repr"]) for p in plots]
    assert len(paths) == 4
    for _, topic, field in (path.split("/") for path in paths):
        assert field in dict(typestore().fielddefs[f"furuta_ros/msg/{topic.title()}"][1])


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="xvfb is not installed")
def test_the_viewer_follows_the_graph(start, probe, monkeypatch):
    from furuta_ros.nodes import topics

    monkeypatch.delenv("MUJOCO_GL", raising=False)
    screen = start("Xvfb", "-displayfd", 1, "-nolisten", "tcp", "-screen", 0, "320x240x24")
    screen.wait_for_output("\n")
    monkeypatch.setenv("DISPLAY", f":{screen.output.split()[-1]}")
    heard = probe.listen(topics.DIAGNOSTICS)
    words = ("launch", "sim", "viewer:=true", "lockstep:=true")
    graph = start(sys.executable, "-P", "-m", "furuta_ros.cli", *words)
    probe.wait_until(
        lambda: any(
            array.status[0].name == "/viewer" and value.key == "samples"
            for array in heard
            for value in array.status[0].values
        )
    )
    assert graph.interrupt() == 0
    assert "Traceback" not in graph.output
