"""`python -m furuta_ros.nodes NAME --ros-args ...`."""

import sys

from furuta_ros.nodes.runtime.process import run_node

if __name__ == "__main__":
    sys.exit(run_node(sys.argv[1]))
