"""The rig in 3D."""

import math
from typing import Any

import numpy as np
import viser

from furuta_ros.contract import RigParams
from furuta_ros.sim.drawing.shapes import COLOURS, Shape, drawn_rod_m, shapes_of

_SIZE = (
    0.7  # The arm or the pendulum, whichever is longer, is drawn this long. So all stays in view.
)
_FRAMES = {"base_link": "/base", "arm": "/base/arm", "pendulum": "/base/arm/pendulum"}
_RANGE_COLOUR, _STOP_COLOUR = (130, 140, 150), (214, 35, 30)


class RigScene:
    """The shapes of the URDF, with the arm's range in grey and its hard stops in red."""

    def __init__(self, server: viser.ViserServer, rig: RigParams) -> None:
        self._scene = server.scene
        self._scene.configure_default_lights(cast_shadow=False)
        self._base, self._arm, self._pendulum = (
            self._scene.add_frame(name, show_axes=False) for name in _FRAMES.values()
        )
        self._angles = (math.nan, math.nan)
        server.initial_camera.position = (2.0, -1.3, 0.85)
        server.initial_camera.look_at = (0.0, 0.0, 0.0)
        self.draw(rig)

    def draw(self, rig: RigParams) -> None:
        """Draw the rig anew, since its sizes may have changed."""
        scale = _SIZE / max(rig.arm_length_m, drawn_rod_m(rig))
        reach = scale * rig.arm_length_m
        self._pendulum.position = (reach, 0.0, 0.0)
        self._base.wxyz = (1.0, -rig.tilt_left_rad / 2, rig.tilt_forward_rad / 2, 0.0)
        for number, shape in enumerate(shapes_of(rig)):
            self._add(f"{_FRAMES[shape.link]}/shape_{number}", shape, scale)
        limit_rad, stop_rad = min(rig.soft_limit_rad, math.pi), rig.hard_stop_rad
        angles = np.linspace(-limit_rad, limit_rad, 51)
        arc = 0.8 * reach * np.column_stack((np.cos(angles), np.sin(angles), 0 * angles))
        lines = np.stack((arc[:-1], arc[1:]), axis=1)
        self._scene.add_line_segments("/base/range", lines, _RANGE_COLOUR, thickness=0.01)
        if not rig.arm_limit_deg:
            return
        ends = reach * np.array([[math.cos(stop_rad), math.sin(stop_rad), 0]])
        stops = np.array([[0.5 * end, end] for end in ends * [[1, 1, 1], [1, -1, 1]]])
        self._scene.add_line_segments("/base/stops", stops, _STOP_COLOUR, thickness=0.03)

    def pose(self, arm_rad: float, pendulum_rad: float) -> None:
        if (arm_rad, pendulum_rad) != self._angles:
            self._angles = arm_rad, pendulum_rad
            self._arm.wxyz = (math.cos(arm_rad / 2), 0.0, 0.0, math.sin(arm_rad / 2))
            self._pendulum.wxyz = (math.cos(pendulum_rad / 2), math.sin(pendulum_rad / 2), 0.0, 0.0)

    def _add(self, name: str, shape: Shape, scale: float) -> None:
        radius, length = scale * shape.radius, scale * shape.length
        look: dict[str, Any] = {
            "color": COLOURS[shape.colour],
            "position": (scale * shape.x, 0.0, scale * shape.z),
            "wxyz": (math.cos(shape.pitch_rad / 2), 0.0, math.sin(shape.pitch_rad / 2), 0.0),
        }
        if shape.kind == "box":
            self._scene.add_box(name, dimensions=(2 * radius, 2 * radius, length), **look)
        elif shape.kind == "cylinder":
            self._scene.add_cylinder(name, radius, length, **look)
        else:
            self._scene.add_icosphere(name, radius, subdivisions=2, **look)
