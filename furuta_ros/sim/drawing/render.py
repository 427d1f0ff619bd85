"""Pictures of a rig, off screen or in MuJoCo's viewer."""

import threading

import mujoco

from furuta_ros.contract import Array, RigParams
from furuta_ros.errors import UserError
from furuta_ros.resources import require_display
from furuta_ros.sim.model import build_mjcf

_CLOSE_PATIENCE_S = 5.0


class _Scene:
    def __init__(self, rig: RigParams) -> None:
        self._model = mujoco.MjModel.from_xml_string(build_mjcf(rig, visuals=True))
        self._data = mujoco.MjData(self._model)

    def _pose(self, arm_rad: float, pendulum_rad: float) -> None:
        self._data.qpos[:] = arm_rad, pendulum_rad
        mujoco.mj_forward(self._model, self._data)


class Camera(_Scene):
    """A camera that renders off screen."""

    def __init__(self, rig: RigParams, width: int = 640, height: int = 480) -> None:
        super().__init__(rig)
        try:
            self._renderer = mujoco.Renderer(self._model, height, width)
        except Exception as error:  # Each OpenGL back end raises types of its own.
            raise UserError(
                f"cannot render ({error}). With no display, install libosmesa6 and set "
                "MUJOCO_GL=osmesa"
            ) from error

    def draw(self, arm_rad: float, pendulum_rad: float) -> Array:
        """The rig at α and φ, as (height, width, 3) bytes."""
        self._pose(arm_rad, pendulum_rad)
        self._renderer.update_scene(self._data, "front")
        image: Array = self._renderer.render()
        return image

    def close(self) -> None:
        self._renderer.close()


class Window(_Scene):
    """A window of MuJoCo's viewer that shows the rig."""

    def __init__(self, rig: RigParams) -> None:
        require_display("MuJoCo's viewer")
        from mujoco import viewer

        super().__init__(rig)
        others = set(threading.enumerate())
        self._viewer = viewer.launch_passive(
            self._model, self._data, show_left_ui=False, show_right_ui=False
        )
        self._threads = set(threading.enumerate()) - others
        self._viewer.cam.lookat[:] = 0.0
        self._viewer.cam.azimuth, self._viewer.cam.elevation = 165.0, -15.0
        self._viewer.cam.distance = 1.2 * float(self._model.cam_pos[0, 0])

    @property
    def is_open(self) -> bool:
        return bool(self._viewer.is_running())

    def draw(self, arm_rad: float, pendulum_rad: float) -> None:
        """Show the rig at α and φ, unless the user has closed the window."""
        if self.is_open:
            with self._viewer.lock():
                self._pose(arm_rad, pendulum_rad)
            self._viewer.sync()

    def close(self) -> None:
        self._viewer.close()
        for thread in self._threads:  # Exiting while the viewer still draws crashes the process.
            thread.join(_CLOSE_PATIENCE_S)
