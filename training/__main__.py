"""The command line."""

import argparse
import itertools
import shlex
import sys
from pathlib import Path

from lagrange_envs.cli import Parser
from lagrange_envs.keywords import parse_keywords
from lagrange_envs.terminal import show


def main(argv: list[str] | None = None) -> int:
    parser = Parser("python -m training", description="Train an agent from a recipe.")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("recipe", nargs="?", help="a name in training/recipes, or a TOML file")
    source.add_argument("--resume", type=Path, metavar="FOLDER", help="continue an interrupted run")
    parser.add_argument("--seed", type=int, help="of the run; default 0")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="a new folder; default runs/RECIPE_N")
    for flag, meaning in (("--option", "an option of the env"), ("--set", "any key of the recipe")):
        parser.add_argument(
            flag, action="append", default=[], metavar="KEY=VALUE", help=f"{meaning}, with a TOML value; repeatable"
        )
    arguments = parser.parse_args(argv)
    try:
        return _run(arguments)
    except (ValueError, OSError, ImportError) as error:
        print(f"{parser.prog}:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _run(arguments: argparse.Namespace) -> int:
    from training.recipe import load_recipe
    from training.results import write_results
    from training.run import Run

    if folder := arguments.resume:
        if arguments.seed is not None or arguments.out or arguments.option or arguments.set:
            raise ValueError("--resume takes no other arguments, as a run keeps the settings it began with.")
        run = Run.resume(folder)
    else:
        changes = [*arguments.set, *(f"env_kwargs.{option}" for option in arguments.option)]
        if arguments.seed is not None:
            changes.append(f"seed={arguments.seed}")
        recipe = load_recipe(arguments.recipe, parse_keywords(changes))
        numbered = (Path("runs", f"{Path(arguments.recipe).stem}_{n}") for n in itertools.count(1))
        folder = arguments.out or next(path for path in numbered if not path.exists())
        run = Run.start(recipe, folder)
    try:
        run.train()
        report = write_results(run.recipe, run.folder)
    except KeyboardInterrupt:
        print(f"Interrupted. Continue with: python -m training --resume {shlex.quote(str(folder))}", file=sys.stderr)
        raise
    show(f"{report}\n\nThe results are in {folder}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
