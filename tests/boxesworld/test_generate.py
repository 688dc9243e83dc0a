from pathlib import Path

import numpy as np
import pytest

from boxesworld import generate_world, load_world


def test_the_seed_fixes_the_world():
    assert generate_world(4, "hard", 1) == load_world(Path(__file__).parents[1] / "compat/ebe31d8/world.priors.json")
    assert generate_world(20, "hard", 3) != generate_world(20, "hard", 4)
    assert generate_world(20, "hard", 3).boxes == generate_world(20, "easy", 3).boxes


def test_the_hard_family_fills_its_square_and_makes_the_best_item_rare():
    world = generate_world(2500, "hard")
    assert 0 <= np.min(world.boxes) < 1
    assert 199 < np.max(world.boxes) <= 200
    assert world.initial_belief().marginals().mean(axis=0) == pytest.approx([0.475, 0.3, 0.15, 0.075], abs=0.003)
    assert max(world.items, key=world.rewards.get) == world.items[3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((0,), "num_boxes=0"), ((10**9,), "from 1 to 100000"), ((3, "medium"), "'medium'"), ((3, "easy", -1), "seed=-1")],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        generate_world(*arguments)
