import json
from importlib.util import find_spec

import pytest

from boxjump.benchmark.sections import bytes_per_world
from boxjump.benchmark.stages import stage_shares
from boxjump.benchmark.timing import TURNS, Round, Workload, median_microseconds
from boxjump.cli import main


def bench(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(["bench", *arguments])
    return ending.value.code


def test_bench_prints_a_table_and_writes_the_same_figures(tmp_path, capsys):
    path = tmp_path / "bench.json"
    assert bench("--only", "speed", "--only", "Threads", "--worlds", "16", "--rounds", "1", "--json", str(path)) == 0
    report, printed = json.loads(path.read_text()), capsys.readouterr().out
    assert report["machine"]["instruction_set"] in printed
    assert [(row["rotation"], row["policy"]) for row in report["speed"]] == [
        ("rotating", "random"),
        ("rotating", "crowd"),
        ("fixed", "random"),
        ("fixed", "crowd"),
    ]
    assert len(report["threads"]) == 4
    assert "boxes" not in report
    for row in report["speed"]:
        expected = pytest.approx(row["box2d_us"] / row["native_us"]) if find_spec("Box2D") else None
        assert row["times_faster"] == expected


def test_rivals_take_turns_and_every_call_counts_once():
    order = []

    def rival(name, calls, seconds):
        def play(seed):
            for _ in range(calls):
                order.append(name)
                yield seconds * (1, 100, 2)[seed]

        return lambda seed: Round(play(seed), calls, 10)

    found = median_microseconds(3, rival("a", 401, 1e-6), lambda seed: None, rival("b", 1600, 3e-6))
    assert found == [pytest.approx(2 * 40.1), None, pytest.approx(2 * 480)]
    assert "".join(order).count("ab") == 3 * TURNS


def test_the_stages_share_out_the_whole_step():
    shares = stage_shares(Workload("rotating", "crowd"), 64)
    assert sum(shares.values()) == pytest.approx(1)
    assert all(0 <= share < 1 for share in shares.values())
    assert shares["velocity solver"] > 0


@pytest.mark.parametrize(("arguments", "named"), [(["--only", "sped"], "'speed'"), (["--json", "no/b.json"], "folder")])
def test_bench_refuses_bad_input_before_measuring(arguments, named, capsys):
    assert bench(*arguments) == 1
    printed = capsys.readouterr()
    assert named in printed.err
    assert printed.out == ""


def test_a_world_of_sixteen_boxes_takes_at_most_16_kb():
    assert 16 * 13 * 4 < bytes_per_world(16, 1024) <= 16_000
