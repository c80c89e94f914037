"""The `lagrange-envs` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from lagrange_envs.evaluation import command as evaluate_command
from lagrange_envs.evaluation.command import ID_HELP
from lagrange_envs.keywords import parse_keywords
from lagrange_envs.leaderboard import command as leaderboard_command
from lagrange_envs.terminal import show


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def main(arguments: Sequence[str] | None = None) -> None:
    parsed = _parser().parse_args(arguments)
    sys.path.insert(0, os.getcwd())  # as `python -m` does, so that the user's modules are found
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows pipes would refuse the Greek letters
    try:
        parsed.run(parsed)
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"lagrange-envs: {' '.join(str(error).split())}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> Parser:
    parser = Parser(prog="lagrange-envs", description="Gymnasium environments with exact, open dynamics.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="run a controller for one episode and save an animation")
    demo.add_argument("id", metavar="ID", nargs="?", default="CartPendulum-v0", help=ID_HELP)
    demo.add_argument("--controller", metavar="NAME", default="ilqr", help="default ilqr")
    demo.add_argument("--out", metavar="FILE", type=Path, help="a .gif, .png or .webp; default ID.gif")
    demo.add_argument("--seed", type=int, default=0, help="default 0")
    demo.add_argument("--option", metavar="KEY=VALUE", action="append", default=[], help="of the env, as TOML")
    demo.set_defaults(run=_demo)

    evaluate = commands.add_parser("evaluate", help="measure a controller or policy on seeded episodes")
    evaluate_command.add_arguments(evaluate)
    evaluate.set_defaults(run=evaluate_command.run)

    compare = commands.add_parser("compare", help="compare two reports, episode by episode")
    evaluate_command.add_compare_arguments(compare)
    compare.set_defaults(run=evaluate_command.compare)

    leaderboard = commands.add_parser("leaderboard", help="run the shipped controllers and yours on the same episodes")
    leaderboard_command.add_arguments(leaderboard)
    leaderboard.add_argument("--out", metavar="FOLDER", type=Path, required=True, help="for the page and the reports")
    leaderboard.set_defaults(run=leaderboard_command.run)

    describe = commands.add_parser("describe", help="print a system's parameters, tasks and equations")
    describe.add_argument("id", metavar="ID", help=ID_HELP)
    describe.add_argument("--diagram", metavar="FILE", type=Path, help="draw the labelled diagram here")
    describe.add_argument("--latex", action="store_true", help="print only M, C and G, in LaTeX for amsmath")
    describe.set_defaults(run=_describe)

    derive = commands.add_parser("derive", help="generate equations from SymPy descriptions")
    derive.add_argument("files", metavar="FILE", nargs="*", type=Path, help="default: the built-in systems")
    derive.set_defaults(run=_derive)
    return parser


def _demo(arguments: argparse.Namespace) -> None:
    from lagrange_envs.demo import demo

    out = arguments.out or Path(f"{arguments.id.rpartition(':')[2].replace('/', '-')}.gif")
    show(demo(arguments.id, arguments.controller, out, arguments.seed, parse_keywords(arguments.option)))


def _describe(arguments: argparse.Namespace) -> None:
    from lagrange_envs.latex import latex
    from lagrange_envs.reference import describe, save_diagram
    from lagrange_envs.registry import find_system

    if arguments.diagram:
        save_diagram(arguments.id, arguments.diagram)
    if arguments.latex:
        show(latex(find_system(arguments.id).equations))
    else:
        show(f"# {arguments.id}\n\n{describe(arguments.id, arguments.diagram)}")


def _derive(arguments: argparse.Namespace) -> None:
    from lagrange_envs.derivation import derive

    for path in arguments.files or sorted(Path(__file__).parent.glob("systems/*/description.py")):
        show(f"Wrote {derive(path)}")
