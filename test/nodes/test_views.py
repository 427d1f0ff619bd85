import ast
import json
import shutil
import sys

import mujoco
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState

from furuta_ros.contract.rig_file import read_rig
from furuta_ros.errors import UserError
from furuta_ros.graph.description import describe
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.frames import transforms
from furuta_ros.recordings.bag.tables import typestore
from furuta_ros.resources import share_dir
from furuta_ros.sim.drawing.urdf import build_urdf
from furuta_ros.sim.model import build_mjcf


def test_a_missing_tool_or_display_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(UserError, match="needs rviz2"):
        describe("sim", {"rviz": "true"})
    with pytest.raises(UserError, match="viewer:=true needs a display"):
        describe("sim", {"viewer": "true"})


def test_a_viewer_that_starts_late_gets_the_rig_file_s_urdf(launch, probe, tmp_path):
    (tmp_path / "rig.yaml").write_text("arm_length_m: 0.09")
    launch("sim", rig=tmp_path / "rig.yaml", namespace="left")
    probe.diagnosis("left/observation_builder")
    heard = probe.listen(topics.DESCRIPTION, "left")
    probe.wait_until(lambda: heard)
    assert heard[0].data == build_urdf(read_rig(tmp_path / "rig.yaml"))


def test_the_transforms_are_mujoco_s_whatever_the_order_of_the_joints():
    rig, names = read_rig(None), ["wheel", "pendulum_joint", "arm_joint"]
    model = mujoco.MjModel.from_xml_string(build_mjcf(rig))
    data = mujoco.MjData(model)
    data.qpos[:] = 0.7, 2.1
    mujoco.mj_kinematics(model, data)
    position, turn = np.zeros(3), Rotation.identity()
    for each in transforms(rig, JointState(name=names, position=[9.0, 2.1, 0.7])):
        shift, q = each.transform.translation, each.transform.rotation
        position += turn.apply([shift.x, shift.y, shift.z])
        turn *= Rotation.from_quat([q.x, q.y, q.z, q.w])
        assert position == pytest.approx(data.body(each.child_frame_id).xpos)
        assert turn.as_matrix().ravel() == pytest.approx(data.body(each.child_frame_id).xmat)
    assert each.child_frame_id == "pendulum"
    assert not transforms(rig, JointState(name=["wheel"], position=[1.0]))


def test_rviz_s_layout_names_a_link(monkeypatch, tmp_path):
    (tmp_path / "lib" / "rviz2").mkdir(parents=True)
    (tmp_path / "lib" / "rviz2" / "rviz2").touch()  # Only looked for, never run.
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.setenv("DISPLAY", ":0")
    rviz, urdf = describe("sim", {"rviz": "true"}).nodes[-1], build_urdf(read_rig(None))
    assert rviz.role == "expendable"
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


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="xvfb is not installed")
def test_the_viewer_follows_the_graph(start, probe, monkeypatch):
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
