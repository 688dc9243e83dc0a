from boxesworld import (
    Move,
    Take,
    describe_policy,
    standard_example,
)

WORLD = standard_example()


def wait_at_box_1(belief):
    return Move(1)


def test_a_policy_in_words():
    def policy(belief):
        if belief.box is None or belief.seen.get(2) == "🍋":
            return Take() if belief.box == 1 else Move(1)
        return Move(2) if belief.seen == {1: "🍓"} else Take()

    assert describe_policy(WORLD, policy).splitlines() == [
        "Go to box 1.",
        "  If it holds 🍋, 🥝 or 🍍, take it.",
        "  If it holds 🍓, go to box 2.",
        "    If it holds 🍋, go back to box 1 (🍓), then take it.",
        "    If it holds 🍓, 🥝 or 🍍, take it.",
    ]
    assert describe_policy(WORLD, policy, depth=1).endswith("If it holds 🍓, go to box 2, and so on.")


def test_endless_policies_in_words():
    assert describe_policy(WORLD, lambda belief: Take()) == "Stay at the spawn for ever."
    assert describe_policy(WORLD, wait_at_box_1).endswith("Whatever it holds, wait there for ever.")
    shuttle = describe_policy(WORLD, lambda belief: Move(2 if belief.box == 1 else 1))
    assert shuttle.endswith("walk between boxes 2 and 1 for ever.")
