"""The examples that use other libraries do what they say."""

import runpy
from pathlib import Path

import torch

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_the_mpc_in_casadi_swings_the_pole_up():
    assert run("casadi_mpc")["info"]["is_success"]


def test_ppo_in_jax_solves_the_swing_up():
    assert run("jax_ppo")["report"].summary["solved"].value >= 0.9


def test_the_design_study_finds_the_best_length_of_a_scan():
    study, lengths = run("design_study"), torch.linspace(0.1, 1, 181, dtype=torch.float64)
    assert abs(study["length"] - lengths[study["tip_speed"](lengths).argmax()]) < 0.01
