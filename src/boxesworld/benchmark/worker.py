"""One measurement, in a process of its own so that the peak memory is that of one solver on one world.

It reads a JSON request from standard input, and prints a JSON reply as its last line.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from boxesworld.world import BoxWorld


def _compile() -> dict[str, Any]:
    from boxesworld.solver import warm_up

    warm_up()
    return {}


def _solve(world: dict[str, Any], gap: float, time_limit: float) -> dict[str, Any]:
    from boxesworld.solver import solve, warm_up

    built = BoxWorld.from_dict(world)
    warm_up()
    started = time.perf_counter()
    solution = solve(built, gap, time_limit)
    seconds = time.perf_counter() - started
    return {name: getattr(solution, name) for name in ("lower", "upper", "gap", "method", "stopped")} | {
        "seconds": seconds
    }


def _storm(world: dict[str, Any]) -> dict[str, Any]:
    from boxesworld.benchmark.storm import solve_with_storm

    return solve_with_storm(BoxWorld.from_dict(world).arrays)._asdict()


def _peak_bytes() -> int:
    if sys.platform == "linux":  # where getrusage starts from the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    elif sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    else:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _main() -> None:
    request = json.load(sys.stdin)
    jobs: dict[str, Any] = {"compile": _compile, "solve": _solve, "storm": _storm}
    reply = jobs[request.pop("job")](**request)
    print("\n" + json.dumps(reply | {"peak_mb": _peak_bytes() / 1e6}))


if __name__ == "__main__":
    _main()
