"""Starts the command line, also in an environment where faceprobe is not installed."""

import importlib.util
import sys
from pathlib import Path

# Putting the package's parent on sys.path would expose the launcher's other packages.
if "faceprobe" not in sys.modules:
    spec = importlib.util.spec_from_file_location(
        "faceprobe", Path(__file__).with_name("__init__.py")
    )
    assert spec is not None
    sys.modules["faceprobe"] = importlib.util.module_from_spec(spec)

if __name__ == "__main__":
    from faceprobe.commands.cli import main

    main()
