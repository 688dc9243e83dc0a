from types import SimpleNamespace

import pytest

from _boxcommon.limits import available_cores
from boxjump import BoxJumpVectorEnv

proclimits = pytest.importorskip("proclimits", reason="only Linux has cgroups")


@pytest.mark.parametrize(("quota", "cores"), [(None, 64), (2.0, 2), (2.5, 2), (0.5, 1), (100.0, 64)])
def test_a_cpu_quota_limits_the_threads(monkeypatch, quota, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: quota)
    assert available_cores() == BoxJumpVectorEnv().threads == cores


def test_a_batch_beyond_the_containers_memory_is_refused(monkeypatch):
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(available=10**8))
    with pytest.raises(MemoryError, match=r"0\.1 GB is available"):
        BoxJumpVectorEnv(20_000, num_boxes=16)
