"""Results to standard output, all else to standard error, and users' text always as text."""

import json
import os
import re
import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from ..utils.messages import count, without_python_remarks

SOME_FILES_FAILED = 3
_INTERRUPTED = 130
_NEVER_WRAP = 100_000
_LINE_SECONDS = 30
_MOST_MISSING = 5
_REDRAW_SECONDS = 0.1


def plain(value: object) -> str:
    """A value on one line, with the characters that a terminal would obey spelt out."""
    return "".join(
        c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1]
        for c in ("" if value is None else str(value))
    )


def short(path: Path) -> str:
    """A path from the current folder, if it lies under it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def show(text: object) -> None:
    print(plain(text), flush=True)


def say(text: object) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=os.fspath), flush=True)


def show_table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print the columns that hold anything."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    cells = [[plain(value) for value in row] for row in rows]
    used = [at for at in range(len(header)) if any(row[at] for row in cells)]
    columns = [Column(header[at], overflow="fold") for at in used]
    table = Table(*columns, box=None, pad_edge=False, show_header=any(header))
    for row in cells:
        table.add_row(*(Text(row[at]) for at in used))
    console = Console(width=None if sys.stdout.isatty() else _NEVER_WRAP)
    with console.capture() as drawn:
        console.print(table)
    print(re.sub(" +\n", "\n", drawn.get()), end="", flush=True)


def say_left_out(found: Any) -> None:
    """Say what a ``Report`` or an ``Inventory`` has no images of. A table in use is no news."""
    tables = {table.resolve() for table in found.tables}
    names = {table.name for table in tables}
    if skipped := [f for f in found.skipped if f.name not in names or f.resolve() not in tables]:
        say(f"Skipped {count(len(skipped), 'file')} with no image, such as {short(skipped[0])}.")
    missing = found.missing
    for name in missing[:_MOST_MISSING]:
        say(f"Missing: {name} is in the label table but not in the folder.")
    if len(missing) > _MOST_MISSING:
        say(f"Missing: {count(len(missing) - _MOST_MISSING, 'more file')} of the label table.")
    say_failed(found.failed)


def say_failed(failed: Mapping[Path, str]) -> None:
    for path, reason in failed.items():
        say(f"Failed: {short(path)}: {reason}")


def save_figure(figure: Any, path: Path) -> None:
    figure.savefig(path, format=None if path.suffix else "png")
    say(f"Saved the picture as {path}.")


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar with the time left for each stage. A log gets a line every half minute instead."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        # Redrawing by itself takes a thread, and a program with threads cannot fork its workers.
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    tasks: dict[str, Any] = {}
    last_line = last_redraw = display.get_time()

    def advance(stage: str, done: int, total: int) -> None:
        nonlocal last_line, last_redraw
        if stage not in tasks:
            tasks[stage] = display.add_task(plain(stage))
        display.update(tasks[stage], completed=done, total=total)
        if done == total or display.get_time() - last_redraw >= _REDRAW_SECONDS:
            last_redraw = display.get_time()
            display.refresh()
        if not console.is_terminal and done and display.get_time() - last_line >= _LINE_SECONDS:
            last_line = display.get_time()
            left = (display.tasks[tasks[stage]].elapsed or 0) * (total - done) / done
            say(f"{stage}: {done:,} of {total:,}, about {left / 60:.1f} min left.")

    with display if console.is_terminal else nullcontext():
        yield advance


def _say_warning(message: object, *details: Any, **more: Any) -> None:
    say(f"Warning: {without_python_remarks(message)}")


def plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Have a command give one line for an error or a warning, and no traceback."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _say_warning
                command(**arguments)
        except (typer.Exit, typer.BadParameter, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            say("Interrupted. An index keeps its finished work: run the command again to go on.")
            raise typer.Exit(_INTERRUPTED) from None
        except Exception as error:
            if os.environ.get("MEDCBIR_TRACEBACK"):
                raise
            expected = isinstance(error, ValueError | OSError | ImportError)
            kind = "" if expected else f"{type(error).__name__}: "
            message = f"Error: {kind}{without_python_remarks(error)}"
            for line in re.split(r"\n(?=  )", message):  # A list is indented.
                say(line)
            raise typer.Exit(1) from None

    return run
