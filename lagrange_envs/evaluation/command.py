"""`lagrange-envs evaluate`."""

import argparse
import pkgutil
import sys
from pathlib import Path
from typing import Any

from lagrange_envs.errors import check_choice
from lagrange_envs.extras import require
from lagrange_envs.files import check_writable
from lagrange_envs.keywords import parse_keywords

ID_HELP = "such as CartPendulum-v0, or MODULE:ID for a system of your own"
ALGORITHMS = ("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help=ID_HELP)
    add("--controller", default="ilqr", help="a name (default ilqr), MODULE:FACTORY, or an SB3 model's .zip")
    add("--episodes", type=int, default=100, help="default 100")
    add("--seed", type=int, default=0, help="of the first episode; default 0")
    pairs: dict[str, Any] = {"action": "append", "default": [], "metavar": "KEY=VALUE"}
    add("--option", **pairs, help="an option of the env, with a TOML value; may be repeated")
    add("--controller-option", **pairs, help="a keyword of the controller, likewise")
    add("--algorithm", type=str.upper, choices=ALGORITHMS, default="PPO", help="of a .zip; default PPO")
    add("--normalization", metavar="FILE", help="the VecNormalize statistics of a .zip")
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
        "normalization": arguments.normalization,
        "trajectories": arguments.trajectories or arguments.plot is not None,
        "jobs": arguments.jobs,
        "progress": sys.stderr.isatty(),
    }
    if misplaced := sorted(options.keys() & {*settings, "id", "controller"}):
        raise ValueError(f"{misplaced[0]} is not an option of the env: see --help.")
    report = evaluate(arguments.id, _controller(arguments), **settings, **options)
    print(report)
    if arguments.json:
        (report if arguments.trajectories else replace(report, trajectories=None)).save(arguments.json)
    if arguments.plot:
        report.plot(arguments.plot)


def _check_outputs(report: Path | None, plot: Path | None) -> None:
    """Before the episodes are played, not after."""
    for path in filter(None, (report, plot)):
        check_writable(path)
    if plot:
        from matplotlib.backend_bases import FigureCanvasBase

        check_choice("type of plot file", plot.suffix[1:].lower(), FigureCanvasBase.get_supported_filetypes())


def _controller(arguments: argparse.Namespace) -> Any:
    text = arguments.controller
    if text.endswith(".zip"):
        return _load_model(Path(text), arguments.algorithm)
    try:
        return pkgutil.resolve_name(text) if ":" in text else text
    except AttributeError as error:
        raise ValueError(f"Cannot find {text}: {error}.") from None


def _load_model(path: Path, algorithm: str) -> Any:
    require("stable_baselines3", "sb3")
    import stable_baselines3
    from stable_baselines3.common.save_util import load_from_zip_file

    path.stat()  # SB3 would report a missing file under another name
    kind = getattr(stable_baselines3, algorithm)
    data = load_from_zip_file(path, device="cpu")[0]
    if not data or not issubclass(data["policy_class"], tuple(kind.policy_aliases.values())):
        raise ValueError(f"{path} is not a model of {algorithm}: give its algorithm with --algorithm.")
    return kind.load(path, device="cpu")
