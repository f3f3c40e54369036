"""The ``medcbir`` command. Numerical libraries load only once a command runs."""

import os

import typer

from ._audit import audit
from ._demo import demo
from ._evaluate import evaluate
from ._export import export
from ._garbage import tune_collector
from ._index import index, info
from ._output import plain_errors
from ._remove import remove
from ._search import search
from ._serve import serve

__all__ = ["app", "main"]

app = typer.Typer(
    name="medcbir",
    help="Find similar medical images. Research software, not a medical device.\n\n"
    "Build an index with 'medcbir index FOLDER INDEX', then query it with "
    "'medcbir search INDEX IMAGE --plot matches.png'.",
    epilog="Exit status: 0 done; 1 an error; 2 wrong usage; 3 done, but some files failed; "
    "4 audit found a leak; 130 interrupted. Set MEDCBIR_TRACEBACK=1 to see where an error arose.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (demo, index, search, serve, evaluate, audit, info, export, remove):
    app.command()(plain_errors(_command))


def main() -> None:
    """Run the command."""
    tune_collector()
    # Idle BLAS threads would spin for a tenth of a second after each import and each fork.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    app()
