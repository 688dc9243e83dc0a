import importlib
import random
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from boxesworld import BoxWorld, Move, Take, generate_world, simulate, standard_example

needs_pomdp_py = pytest.mark.skipif(not find_spec("pomdp_py"), reason="pomdp-py is missing; install the pomdp-py extra")
ADAPTER = "boxesworld.adapters.pomdp_py"


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pomdp_py", None)
    monkeypatch.delitem(sys.modules, ADAPTER, raising=False)
    with pytest.raises(ImportError, match=r'pip install -e "\.\[pomdp-py\]"'):
        importlib.import_module(ADAPTER)


@pytest.mark.slow
@needs_pomdp_py
def test_pomdp_pys_own_belief_update_agrees_with_ours():
    import pomdp_py

    from boxesworld.adapters.pomdp_py import PomdpAction, make_problem

    world = generate_world(2, "hard")
    problem, action, belief = make_problem(world, seed=0), PomdpAction(Move(2)), world.initial_belief()
    agent = problem.agent
    assert problem.env.state_transition(action) == pytest.approx(
        belief.expected_reward(Move(2))
    )  # it rounds to float32
    seen = problem.env.provide_observation(agent.observation_model, action)
    prior = pomdp_py.Histogram({state: belief.probability(state.value) for state in agent.all_states})
    posterior = pomdp_py.update_histogram_belief(prior, action, seen, agent.observation_model, agent.transition_model)
    ours = belief.update(Move(2), seen.value)
    assert [posterior[state] for state in prior] == pytest.approx([ours.probability(state.value) for state in prior])


@pytest.mark.slow
@needs_pomdp_py
def test_a_large_problem_is_made_but_its_states_are_not_listed():
    from boxesworld.adapters.pomdp_py import make_problem

    problem = make_problem(generate_world(1000), particles=5)
    with pytest.raises(ValueError, match="too many to list"):
        problem.agent.transition_model.get_all_states()


@pytest.mark.slow
@needs_pomdp_py
def test_pomcp_fetches_a_sure_prize():
    from boxesworld.adapters.pomdp_py import POMCPPolicy

    priors = [{"dud": 1}, {"prize": 1}]
    rewards = {"dud": -20, "prize": 50}
    world = BoxWorld(items=list(rewards), rewards=rewards, boxes=[(-3, 0), (5, 0)], spawn=(0, 0), priors=priors)
    assert [step.action for step in simulate(world, POMCPPolicy(), seed=0).steps] == [Move(2), Take()]


@pytest.mark.slow
@needs_pomdp_py
def test_a_seed_repeats_pomcp_and_leaves_the_shared_generator_alone():
    from boxesworld.adapters.pomdp_py import POMCPPolicy

    def episodes():
        return [simulate(standard_example(), POMCPPolicy(simulations=8), seed=seed).steps for seed in range(5)]

    first = episodes()
    random.random()
    before = random.getstate()
    assert episodes() == first
    assert random.getstate() == before


@pytest.mark.slow
@needs_pomdp_py
def test_the_example_reports_the_regret(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["pomcp_regret.py", "--simulations", "30", "--episodes", "10"])
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "pomcp_regret.py"))
    first, *_, last = capsys.readouterr().out.splitlines()
    mean, _, _, regret = map(float, last.removeprefix("POMCP, 30 simulations").split())
    assert "14.61317" in first
    assert mean + regret == pytest.approx(14.613, abs=0.011)  # both are rounded


@needs_pomdp_py
@pytest.mark.parametrize("planner", ["PORollout", "POUCT", "POMCP"])
def test_each_of_its_sampling_planners_plans(planner):
    import pomdp_py

    from boxesworld.adapters.pomdp_py import make_problem

    agent = make_problem(standard_example(), particles=20, seed=0).agent
    action = getattr(pomdp_py, planner)(num_sims=20, max_depth=3, rollout_policy=agent.policy_model).plan(agent)
    assert action.value in standard_example().actions
