"""What a finished run leaves: the best model, its exported policy, a plot, an animation and a test report."""

import shutil
from collections.abc import Iterator
from typing import Any

import gymnasium
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from stable_baselines3.common.base_class import BaseAlgorithm

from lagrange_envs.animation import save_animation
from lagrange_envs.evaluation import Report, evaluate
from lagrange_envs.sb3 import export_policy
from training.agent import MODEL, NORMALIZER, actions_of, evaluation_options, load_model, training_envs
from training.folder import PROGRESS, REPORT, RunFolder, Score, best_of
from training.recipe import Recipe

POLICY, CURVE, ANIMATION = "policy.npz", "learning_curve.png", "animation.gif"
FRAME_SECONDS, MOST_FRAMES = 0.04, 250


def write_results(recipe: Recipe, folder: RunFolder) -> Report:
    """The report, of episodes that neither training nor validation played, is last and marks the run finished."""
    history, path, options = folder.history(), folder.path, evaluation_options(recipe)
    shutil.copy(folder.checkpoint(history[-1]) / PROGRESS, path)
    for name in (MODEL, *[NORMALIZER] * (recipe.normalize is not False)):
        shutil.copy(folder.checkpoint(best_of(history)) / name, path)
    model = load_model(recipe, training_envs(recipe), path)
    if options.get("observation") != "pixels":
        (path / POLICY).unlink(missing_ok=True)  # left by an attempt that was interrupted here
        export_policy(model, path / POLICY)

    report = evaluate(recipe.env, model, recipe.eval_episodes, progress=False, **options)
    learning_curve(history, report.title).savefig(path / CURVE)
    with gymnasium.make(recipe.env, **options, render_mode="rgb_array") as env:
        fps = env.metadata["render_fps"]
        stride = max(round(FRAME_SECONDS * fps), 1)
        save_animation(_frames(env, model, stride), path / ANIMATION, fps / stride)
    report.save(path / REPORT)
    return report


def learning_curve(history: list[Score], title: str) -> Figure:
    figure, best = Figure((9, 3.4), layout="constrained"), best_of(history)
    panels = figure.subplots(1, 2, sharex=True)
    for panel, name in zip(panels, ("solved", "mean_return"), strict=True):
        panel.plot([score.steps for score in history], [getattr(score, name) for score in history], ".-")
        panel.plot(best.steps, getattr(best, name), "*", markersize=12, label="checkpoint kept")
        panel.set(xlabel="env steps", ylabel=name.replace("_", " "))
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    panels[0].set_ylim(-0.04, 1.04)
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    panels[1].legend(loc="lower right", frameon=False)
    figure.suptitle(f"{title}, validation episodes")
    return figure


def _frames(env: gymnasium.Env, model: BaseAlgorithm, stride: int) -> Iterator[Any]:
    """Of the first test episode."""
    observation, _ = env.reset(seed=0)
    for step in range(stride * MOST_FRAMES):
        if step % stride == 0:
            yield env.render()
        observation, _, terminated, truncated, _ = env.step(actions_of(model, observation))
        if terminated or truncated:
            return
