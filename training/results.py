"""What a finished run leaves: the best model, its exported policy, a plot, an animation and a test report."""

import dataclasses
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from lagrange_envs.animation import save_animation
from lagrange_envs.demo import Episode, filmed_env
from lagrange_envs.evaluation import Report, evaluate
from lagrange_envs.evaluation.runs import POLICY, evaluation_options
from lagrange_envs.files import replacing
from training.agent import Agent, agent_class
from training.folder import PROGRESS, REPORT, RunFolder, Score, best_of
from training.recipe import Recipe

CURVE, ANIMATION = "learning_curve.png", "animation.gif"
FRAME_SECONDS, MOST_FRAMES = 0.04, 250


def write_results(recipe: Recipe, folder: RunFolder) -> Report:
    """The report, of episodes that neither training nor validation played, is last and marks the run finished."""
    history, path = folder.history(), folder.path
    best = folder.checkpoint(best_of(history))
    agent = agent_class(recipe.algo)(recipe, best)
    products = agent.products()
    for source in (folder.checkpoint(history[-1]) / PROGRESS, *(best / name for name in products)):
        with replacing(path / source.name) as draft:
            shutil.copyfile(source, draft)
    report = evaluate(recipe.env, path / products[0], progress=False)
    report = dataclasses.replace(report, controller=recipe.algo.upper())

    if POLICY not in products and recipe.env_kwargs.get("observation") != "pixels":
        with _optional(POLICY):
            (path / POLICY).unlink(missing_ok=True)  # left by an attempt that was interrupted here
            agent.export(path / POLICY)
    with _optional(CURVE), replacing(path / CURVE) as draft:
        learning_curve(history, report.title).savefig(draft)
    with _optional(ANIMATION):
        _animate_first_episode(recipe, agent, report, path / ANIMATION)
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


@contextmanager
def _optional(name: str) -> Iterator[None]:
    """Whatever goes wrong with this file, the run keeps its report."""
    try:
        yield
    except Exception as error:
        print(f"The run has no {name}: {error}", file=sys.stderr)


def _animate_first_episode(recipe: Recipe, agent: Agent, report: Report, path: Path) -> None:
    with filmed_env(recipe.env, evaluation_options(recipe.env_kwargs)) as env:
        stride = max(round(FRAME_SECONDS / env.unwrapped.dt), 1)
        episode = Episode(env, agent.actions, report.episodes[0]["seed"], stride)
        save_animation(islice(episode, MOST_FRAMES), path, episode.fps)
