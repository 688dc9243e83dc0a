"""A real scheduler and real workers. Every port is on loopback: by default, Dask listens on all interfaces."""

import csv
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from unittest.mock import Mock

import psutil
import pytest

from boxjump.policies.evaluation import evaluate

distributed = pytest.importorskip("distributed", reason="Dask is missing; install the cluster extra")

import dask  # noqa: E402

pytestmark = pytest.mark.filterwarnings("default:The scheduler has no workers")


@pytest.fixture
def cluster():
    """A scheduler, with no workers."""
    on_loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **on_loopback) as cluster:
        yield cluster


@contextmanager
def worker(cluster, name, folder):
    """With a host, "tcp://" spelt so, and no nanny, Dask aims no socket elsewhere to learn this machine's address."""
    folder.mkdir()
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--name", name]
    command += ["--host", "127.0.0.1", "--protocol", "tcp://", "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--local-directory", "."]
    with psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def wait_for(condition, unless=lambda: False):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert not unless()
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.slow
@pytest.mark.usefixtures("_quick_runs")
def test_nothing_is_lost_when_a_worker_is_killed_mid_run(sweep, cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # the killed worker cannot clear its scratch folder
    sweep.write(world_steps=[80, 40, 120])  # two rounds, one, and a run that will fail
    sweep.leave_damaged_checkpoint(2)
    report = sweep.output / "results.csv"

    def kill_a_worker_that_is_resuming():
        # A run has metrics here once its first round has come back.
        begun = tuple(folder.name for folder in sweep.folders if (folder / "metrics.csv").exists())
        for name, process in workers.items() if begun else ():
            for key in tasks_on(name):
                if key.startswith(begun):
                    process.suspend()
                    time.sleep(0.2)  # for an answer that was already on its way
                    if key in tasks_on(name):
                        process.kill()
                        return key
                    process.resume()
        return None

    def tasks_on(name):
        return client.processing([name]).popitem()[1]

    with (
        worker(cluster, "a", tmp_path / "a") as first,
        worker(cluster, "b", tmp_path / "b") as second,
        distributed.Client(cluster.scheduler_address, set_as_default=False) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        workers = {"a": first, "b": second}
        client.wait_for_workers(2, timeout=300)
        killing = pool.submit(wait_for, kill_a_worker_that_is_resuming, unless=report.exists)
        assert sweep.run("--scheduler", cluster.scheduler_address, "--fetch-every", "0") == 1
        starts = [step for step in cluster.scheduler.story(killing.result()) if step.finish == "processing"]
        assert len(starts) >= 2
        assert len(client.nthreads()) == 1

    rows = sweep.rows()
    assert [row["status"] for row in rows] == ["finished", "finished", "failed"]
    assert "checkpoint.safetensors" in (sweep.folders[2] / "error.txt").read_text().splitlines()[-1]
    for run, folder, row in zip(sweep.runs[:2], sweep.folders, rows, strict=False):
        with (folder / "metrics.csv").open() as file:
            assert [line["round"] for line in csv.DictReader(file)] == ["1", "2"][: run.settings.rounds]
        scored = evaluate(folder / "policy.safetensors", episodes=4, **asdict(run.settings.env))
        assert float(row["team_return"]) == scored.team_return.mean
    assert not list(tmp_path.glob("[ab]/grid-results"))  # the workers have other working folders, and wrote none


@pytest.mark.slow
def test_a_lost_scheduler_stops_the_sweep_with_a_report_of_what_it_has(sweep, cluster, capsys):
    sweep.write(seed=[0, 1])
    sweep.leave_result(0, 1.0)
    with dask.config.set({"distributed.comm.timeouts.connect": "2s"}), ThreadPoolExecutor(1) as pool:
        pool.submit(
            lambda: (wait_for(lambda: cluster.scheduler.tasks, (sweep.output / "summary.md").exists), cluster.close())
        )
        assert sweep.run("--scheduler", cluster.scheduler_address) == 1
    printed = capsys.readouterr().err
    assert "no workers yet" in printed
    assert "scheduler was lost" in printed.splitlines()[-1]
    assert [row["status"] for row in sweep.rows()] == ["finished", "unfinished"]


@pytest.mark.slow
@pytest.mark.usefixtures("_quick_runs", "_own_tasks")
def test_a_user_s_task_travels_to_a_worker_that_lacks_its_files(sweep, cluster, tmp_path):
    sweep.write()
    flags = "--task", "timed.py:Timed", "--task-set", "Limit=4", "--fetch-every", "0"
    with worker(cluster, "a", tmp_path / "a"):
        assert sweep.run("--scheduler", cluster.scheduler_address, *flags) == 0
    assert [row["score"] for row in sweep.rows()] == ["0.5"]


def test_a_scheduler_that_does_not_answer_is_named(sweep, capsys):
    sweep.write()
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert sweep.run("--scheduler", address) == 1
    assert f"No Dask scheduler answers at tcp://{address}" in capsys.readouterr().err
    assert not sweep.output.exists()


@pytest.mark.parametrize("address", ["", "127.0.0.1", ":8786", "127.0.0.1:port", "http://127.0.0.1:8787"])
def test_what_is_no_address_never_reaches_dask(sweep, address, capsys, monkeypatch):
    monkeypatch.setattr(distributed, "Client", lambda *_, **__: pytest.fail("Dask was asked to connect."))
    sweep.write()
    assert sweep.run("--scheduler", address) == 1
    assert "give a host and a port" in capsys.readouterr().err


def test_a_run_blamed_for_anothers_dead_workers_is_tried_alone(sweep, monkeypatch):
    from boxjump.sweep import cluster
    from boxjump.sweep.runs import Outcome

    def run_batch(runs, *_):
        error = "KilledWorker: 4 workers died" if killer in runs else None
        return [Outcome(run, error) for run in runs]

    sweep.write(seed=[0, 1])
    killer, bystander = sweep.runs
    monkeypatch.setattr(cluster, "_run_batch", run_batch)
    outcomes = cluster.run_on_cluster(sweep.runs, sweep.output, None, 1)
    assert [(outcome.run, outcome.error is None) for outcome in outcomes] == [(killer, False), (bystander, True)]


def test_a_resume_sends_only_the_runs_that_can_soon_start_and_says_when_the_workers_leave(sweep, cluster, monkeypatch):
    from boxjump.sweep.cluster import connected, run_on_cluster

    sweep.write(seed=list(range(20)))
    with connected(cluster.scheduler_address) as client:
        submit = Mock(wraps=client.submit)
        monkeypatch.setattr(client, "submit", submit)
        monkeypatch.setattr(client, "nthreads", Mock(side_effect=[{"a": 2, "b": 1}] * 8 + [{}] * 2 + [OSError]))
        with pytest.warns(UserWarning, match="workers had left") as said, pytest.raises(ConnectionError):
            list(run_on_cluster(sweep.runs, sweep.output, client, 1))
    assert (submit.call_count, len(said)) == (3 + 2, 1)


@pytest.mark.slow
@pytest.mark.usefixtures("_quick_runs")
@pytest.mark.filterwarnings("default:All of the scheduler")
def test_the_sweep_says_that_the_last_worker_has_left_and_goes_on_with_the_next(
    sweep, cluster, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    sweep.write(seed=[0, 1, 2, 3])
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sweep.run, "--scheduler", cluster.scheduler_address)
        with worker(cluster, "a", tmp_path / "a"):
            wait_for(lambda: len(cluster.scheduler.tasks) >= 3, unless=running.done)
        wait_for(lambda: "workers had left" in capsys.readouterr().err, unless=running.done)
        with worker(cluster, "b", tmp_path / "b"):
            assert running.result(600) == 0
