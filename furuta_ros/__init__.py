"""Teach a rotary inverted (Furuta) pendulum to swing up and balance."""

import sys

from furuta_ros.moved import OldPaths

sys.meta_path.insert(0, OldPaths)
