"""A recorded run as a film."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np

from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError
from furuta_ros.recordings.recording import Recording
from furuta_ros.sim.drawing.render import Camera

FRAME_RATE_HZ = 25
MAX_VIDEO_S = 600
# For each suffix: the size in pixels, and the encoder's settings.
_FORMATS: dict[str, tuple[tuple[int, int], dict[str, Any]]] = {
    ".mp4": ((640, 480), {"codec": "libx264", "quality": 7}),
    ".gif": (
        (320, 240),
        {
            "codec": "gif",
            "pix_fmt_out": "pal8",
            "quality": None,
            # One palette for the film, from its first frame, so that frames need not be kept.
            "output_params": [
                "-vf",
                "split[a][b];[a]trim=end_frame=1,palettegen[p];[b][p]paletteuse=dither=none",
            ],
        },
    ),
}


def render_video(recording: Recording, rig: RigParams, suffix: str) -> bytes:
    """The episodes one after another, at their true speed, as `.gif` or `.mp4`."""
    if (duration_s := recording.ticks_s().sum()) > MAX_VIDEO_S:
        raise UserError(
            f"{recording.name} lasts {duration_s:.0f} s; a video may last {MAX_VIDEO_S}"
        )
    size, settings = _FORMATS[suffix]
    with closing(Camera(rig, *size)) as camera, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"run{suffix}")
        film = imageio_ffmpeg.write_frames(
            path, size, fps=FRAME_RATE_HZ, ffmpeg_log_level="error", **settings
        )
        with closing(film):
            film.send(None)
            for episode in recording.episodes:
                time_s, arm, pendulum, _, _ = episode.samples
                frames_s = np.arange(time_s[0], time_s[-1], 1 / FRAME_RATE_HZ)
                angles = (np.interp(frames_s, time_s, each) for each in (arm, np.unwrap(pendulum)))
                for pose in zip(*angles, strict=True):
                    film.send(camera.draw(*pose))
        return path.read_bytes()
