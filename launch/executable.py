#!/usr/bin/env python3
"""Installed under the name of each node, and as `furuta`, for `ros2 run` and `ros2 launch`."""

import sys
from pathlib import Path

name = Path(sys.argv[0]).name
if name == "furuta":
    from furuta_ros.cli.main import main

    main()
else:
    from furuta_ros.nodes.runtime.process import run_node
    from furuta_ros.signals import die_with_parent

    die_with_parent()
    sys.exit(run_node(name))
