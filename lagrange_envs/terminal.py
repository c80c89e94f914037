"""Output of the command-line programs."""

import os
import sys


def show(text: object) -> None:
    """Print, and carry on with the work if the reader, such as `head`, has seen enough."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
