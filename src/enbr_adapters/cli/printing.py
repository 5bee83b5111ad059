"""All that a command prints or asks. Users' text is escaped here, and nowhere else.

Results go to stdout. Notes, warnings, errors and questions go to stderr.
"""

import json
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from enbr_core.errors import EnbrError

EXIT_ERROR = 1
EXIT_UNSAFE = 3
EXIT_INTERRUPTED = 130


def printable(text: str) -> str:
    """Escape control characters but newlines, so that a name cannot drive the terminal."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """Escape newlines too, so that a stored name cannot pass for a line of ours."""
    return printable(text).replace("\n", "\\n")


def say(text: str = "") -> None:
    """Print part of the result."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def note(text: str) -> None:
    """Print a note, a warning or an error, apart from the result."""
    click.echo(printable(text), err=True)


def say_json(value: object) -> None:
    """Print the result as one JSON document."""
    click.echo(json.dumps(value, indent=2))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Nothing is cut, and an empty cell shows as a dash."""
    lines = [header, *([one_line(str(cell)) or "-" for cell in row] for row in rows)]
    # One very long cell must not pad every other line.
    widths = [min(max(map(len, column)), 120) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join([*map(str.ljust, line[:-1], widths), line[-1]]))


def warn(problems: Iterable[object]) -> int:
    """Print findings or sentences about what is not safe, and return the exit code for it."""
    problems = list(problems)
    for problem in problems:
        note(f"Warning: {one_line(str(problem))}")
    return EXIT_UNSAFE if problems else 0


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


@contextmanager
def interruptible() -> Iterator[None]:
    """Let Ctrl-C end a blocking read. asyncio would wait for the next `await`."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def confirm(question: str, *, yes: bool) -> None:
    """Return if the user agrees to the plan just shown, and raise otherwise."""
    if yes:
        return
    click.echo(f"{printable(question)} [y/N] ", err=True, nl=False)
    # Only a terminal can agree: piped input may be the data that the command has read.
    if not sys.stdin.isatty():
        note("")
        raise EnbrError("Nothing was changed: there is no terminal to ask. Pass --yes to go ahead.")
    with interruptible():
        answer = sys.stdin.readline()
    if answer.strip().lower() not in ("y", "yes"):
        raise EnbrError("Nothing was changed.")
