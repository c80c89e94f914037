"""The planners' kernels against the model, the task's own cost and SciPy."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import minimize
from support import ARM, CART, EXCAVATOR

from lagrange_envs.control.designs import Brief
from lagrange_envs.control.problem import Problem


def posed(id, steps):
    envs = gym.make_vec(id, 2)
    envs.reset(seed=3)
    problem = Problem(Brief(envs.task.definition, envs.model, envs.task.cost_weights), steps)
    goal = None if envs.goal is None else envs.goal[0]
    problem.pose(envs.state[0])
    problem.aim(0 if goal is None else goal, 0)
    return envs, problem, goal


@pytest.mark.parametrize("id", [CART, ARM, EXCAVATOR])
def test_trials_are_the_models_steps_at_the_tasks_cost(id, rng):
    envs, problem, goal = posed(id, 11)
    changes = rng.uniform(-1.5, 1.5, (13, 11, problem.driven))
    tried, results = problem.trials(problem.at_rest(11), changes)
    efforts = changes.clip(-1, 1) * envs.model.effort_limits
    states = envs.model.rollout(envs.state[0], efforts)
    np.testing.assert_array_equal(tried[..., : problem.size], states[:, :-1])
    expected = envs.task.cost(states[:, 1:], efforts, goal).sum(axis=1) / sum(envs.task.cost_weights.values())
    np.testing.assert_allclose(results[:, 0], expected, rtol=1e-12)


@pytest.mark.parametrize("id", [CART, ARM])
def test_scipy_cannot_improve_a_converged_plan_at_the_effort_limits(id):
    _, problem, _ = posed(id, 30)
    plan = problem.optimise(problem.at_rest(30), 300, 1e-12)
    fractions = plan.knots[:, problem.size :]
    assert np.abs(fractions).max() == 1 and np.abs(fractions).min() < 0.9

    def cost(flat):
        return problem.trials(problem.at_rest(30), flat.reshape(1, *fractions.shape))[1][0, 0]

    polished = minimize(cost, fractions.ravel(), bounds=[(-1, 1)] * fractions.size, options={"maxiter": 20})
    assert cost(fractions) == pytest.approx(plan.cost) and polished.fun > plan.cost * (1 - 1e-4)


def test_wrong_shapes_never_reach_a_kernel():
    _, problem, _ = posed(CART, 5)
    knots = problem.at_rest(5)
    for arguments in (
        (problem.at_rest(6), np.zeros((1, 6, 1))),
        (knots[:, :4], np.zeros((1, 5, 1))),
        (knots, np.zeros((1, 4, 1))),
        (knots, np.zeros((1, 5, 1)), np.zeros((5, 1, 3))),
    ):
        with pytest.raises(ValueError, match="shape"):
            problem.trials(*arguments)
    with pytest.raises(ValueError, match="shape"):
        problem.optimise(knots[:0], 1, 0.1)
