"""`lagrange-envs evaluate` and `lagrange-envs compare`."""

import argparse
from pathlib import Path
from typing import Any

from lagrange_envs.errors import check_choice
from lagrange_envs.evaluation.runs import FILES
from lagrange_envs.files import check_writable
from lagrange_envs.keywords import parse_keywords
from lagrange_envs.names import resolve
from lagrange_envs.terminal import show

ID_HELP = "such as CartPendulum-v0, or MODULE:ID for a system of your own"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help=ID_HELP)
    add("--controller", default="ilqr", help="a name (default ilqr), MODULE:FACTORY, an SB3 .zip or a policy's .npz")
    add("--episodes", type=int, help="default 100, or for a training run's model as many as in its report")
    add("--seed", type=int, help="of the first episode; by default fixed test episodes, apart from training's")
    pairs: dict[str, Any] = {"action": "append", "default": [], "metavar": "KEY=VALUE"}
    add("--option", **pairs, help="an option of the env, with a TOML value; may be repeated")
    add("--controller-option", **pairs, help="a keyword of the controller, likewise")
    add("--algorithm", help="of a .zip, such as SAC or RecurrentPPO; by default found from the file")
    add("--normalization", metavar="FILE", help="the VecNormalize statistics of a .zip, or none; default its run's")
    add("--metric", **pairs, help="a name, and the MODULE:FUNCTION that computes it from a trajectory")
    add("--gap", action="store_true", help="add each episode's cost above the best known")
    add("--jobs", type=int, help="worker processes; -1 for one on each core")
    add("--json", type=Path, metavar="FILE", help="write the report here")
    add("--trajectories", action="store_true", help="include every state and effort in the JSON")
    add("--plot", type=Path, metavar="FILE", help="draw states and efforts over time here")


def run(arguments: argparse.Namespace) -> None:
    from dataclasses import replace

    from lagrange_envs.evaluation import evaluate

    _check_outputs(arguments.json, arguments.plot)
    options = parse_keywords(arguments.option)
    settings = {
        "episodes": arguments.episodes,
        "seed": arguments.seed,
        "controller_options": parse_keywords(arguments.controller_option),
        "normalization": False if arguments.normalization == "none" else arguments.normalization,
        "algorithm": arguments.algorithm,
        "trajectories": arguments.trajectories or arguments.plot is not None,
        "metrics": parse_keywords(arguments.metric),
        "gap": arguments.gap,
        "jobs": arguments.jobs,
    }
    if misplaced := sorted(options.keys() & {*settings, "id", "controller", "progress"}):
        raise ValueError(f"{misplaced[0]} is not an option of the env: see --help.")
    report = evaluate(arguments.id, _controller(arguments.controller), **settings, **options)
    show(report)
    if arguments.json:
        (report if arguments.trajectories else replace(report, trajectories=None)).save(arguments.json)
    if arguments.plot:
        report.plot(arguments.plot)


def add_compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", metavar="REPORT", nargs=2, type=Path, help="a file from evaluate --json")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw a metric in each episode here")
    parser.add_argument("--metric", help="of the plot; default cost")


def compare(arguments: argparse.Namespace) -> None:
    from lagrange_envs.evaluation import Report

    if arguments.metric and not arguments.plot:
        raise ValueError("--metric chooses what --plot draws, so it needs --plot.")
    _check_outputs(None, arguments.plot)
    first, second = map(Report.load, arguments.reports)
    comparison = first.compare(second)
    if arguments.plot:
        comparison.plot(arguments.plot, arguments.metric or "cost")
    show(comparison)


def _check_outputs(report: Path | None, plot: Path | None) -> None:
    """Before the episodes are played, not after."""
    from lagrange_envs.evaluation.report import check_replaceable

    for path in filter(None, (report, plot)):
        check_writable(path)
    if report:
        check_replaceable(report)
    if report and plot and report.resolve() == plot.resolve():
        raise ValueError("--json and --plot must name different files.")
    if plot:
        from matplotlib.backend_bases import FigureCanvasBase

        check_choice("type of plot file", plot.suffix[1:].lower(), FigureCanvasBase.get_supported_filetypes())


def _controller(text: str) -> Any:
    if ":" not in text or text.lower().endswith(FILES):
        return text
    return resolve("controller", text)
