"""Python runs this at start-up, because tunectl puts its folder first on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys

import tunectl_shim


def run_shadowed() -> None:
    """Runs the sitecustomize that Python would have found without this one."""
    for folder in sys.path:
        if os.path.isdir(os.path.join(folder, "tunectl_shim")):
            continue
        spec = importlib.machinery.PathFinder.find_spec("sitecustomize", [folder])
        if spec and spec.loader:
            sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return


tunectl_shim.install()
run_shadowed()
