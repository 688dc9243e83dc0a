"""Run the solvers on one rung each, and describe the machine that ran them."""

import json
import os
import platform
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from boxesworld.benchmark.ladder import Rung

Row = dict[str, Any]


def machine() -> Row:
    from llvmlite.binding import get_host_cpu_name

    return {"cpu": get_host_cpu_name(), "cores": os.cpu_count(), "python": platform.python_version()} | {
        package: _installed(package) for package in ("boxjump", "numba", "numpy", "stormpy")
    }


def compile_kernels() -> None:
    """Fill Numba's cache, so that no measured process pays for the compiler in time or memory."""
    _in_fresh_process("Compiling the solver", job="compile")


def measure_solver(rung: Rung) -> Row:
    target = rung.target
    row = _in_fresh_process(
        f"Solving {rung.name}", job="solve", world=rung.world.to_dict(), gap=target.gap, time_limit=target.seconds
    )
    met = row["gap"] <= target.gap and row["seconds"] <= target.seconds and row["peak_mb"] < target.megabytes
    aims = {"target_gap": target.gap, "target_seconds": target.seconds, "target_mb": target.megabytes, "met": met}
    return {"name": rung.name, "boxes": len(rung.world.boxes)} | row | aims


def measure_storm(rung: Rung, ours: Row) -> Row:
    """Storm's figures beside ours. The ratio leaves out the time that Storm takes to build its model."""
    row = _in_fresh_process(f"Storm on {rung.name}", job="storm", world=rung.world.to_dict())
    difference = max(ours["lower"] - row["value"], row["value"] - ours["upper"], 0.0)  # from the nearer bound
    return (
        {"name": rung.name} | row | {"difference": difference, "times_faster": row["solve_seconds"] / ours["seconds"]}
    )


def _in_fresh_process(what: str, **request: Any) -> Row:
    # -P keeps the user's own files in the current folder from shadowing our imports.
    command = [sys.executable, "-P", "-m", "boxesworld.benchmark.worker"]
    ended = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, errors="replace")
    if ended.returncode:
        reason = ended.stderr.strip().rpartition("\n")[2] or f"exit status {ended.returncode}, perhaps out of memory"
        raise RuntimeError(f"{what} failed: {reason}")
    reply: Row = json.loads(ended.stdout.splitlines()[-1])
    return reply


def _installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
