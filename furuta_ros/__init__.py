"""Teach a rotary inverted (Furuta) pendulum to swing up and balance."""

import os
import sys
from pathlib import Path

# onnxruntime reports to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# colcon's build notes the virtual environment that holds our requirements. It is lent here, and
# not through PYTHONPATH, so that it reaches no program but those that import this package.
if (_note := Path(__file__).with_name("virtual_env.txt")).is_file():
    _site = _note.read_text("utf-8")
    if _site not in sys.path and "/python{}.{}/".format(*sys.version_info) in _site:
        sys.path.insert(1, _site)
        # `ros2` may have loaded the system's older copy of a module, such as typing_extensions.
        # Whoever has that keeps it, and our requirements load their own.
        for _module in Path(_site).glob("*.py"):
            sys.modules.pop(_module.stem, None)
