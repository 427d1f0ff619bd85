import shutil
import subprocess

import mujoco
import numpy as np
import pytest

from furuta_ros.contract.rig_file import RigParams
from furuta_ros.sim.drawing.urdf import build_urdf
from furuta_ros.sim.model import build_mjcf

RIGS = [RigParams(), RigParams(arm_length_m=0.09, pendulum_com_m=0.08, pendulum_mass_kg=0.03)]


@pytest.mark.skipif(not shutil.which("check_urdf"), reason="liburdfdom-tools is not installed")
@pytest.mark.parametrize("rig", RIGS)
def test_check_urdf(tmp_path, rig):
    (tmp_path / "rig.urdf").write_text(build_urdf(rig))
    result = subprocess.run(["check_urdf", tmp_path / "rig.urdf"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "root Link: base_link" in result.stdout


@pytest.mark.parametrize("rig", RIGS)
def test_moves_and_weighs_as_the_mjcf_does(rig):
    models = [mujoco.MjModel.from_xml_string(build(rig)) for build in (build_urdf, build_mjcf)]

    def facts(model, angles):
        data = mujoco.MjData(model)
        data.joint("arm_joint").qpos, data.joint("pendulum_joint").qpos = angles
        mujoco.mj_forward(model, data)
        bodies = [data.body(name) for name in ("arm", "pendulum")]
        frames = [np.hstack((body.xpos, body.xmat, body.xipos, body.cinert)) for body in bodies]
        return np.hstack((*frames, model.joint("arm_joint").range, model.dof_damping))

    for angles in np.random.default_rng(0).uniform((-2.3, -9), (2.3, 9), (20, 2)):
        np.testing.assert_allclose(*(facts(model, angles) for model in models), atol=1e-10)
