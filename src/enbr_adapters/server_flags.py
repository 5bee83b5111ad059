"""The flags that the function and the webhook share. Importing this is quick, for `--help`."""

import re
from pathlib import Path

import click

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*)):([0-9]{1,5})")


sealing_keys_option = click.option(
    "--sealing-keys-dir",
    type=click.Path(path_type=Path),
    help="A mounted Secret with the sealing key under `key`, and earlier keys under other names.",
)


def parse_address(text: str, flag: str) -> tuple[str, int]:
    """Return the host, which is empty for all of them, and the port."""
    match = _ADDRESS.fullmatch(text.strip())
    if match is None or int(match[3]) > 65535:
        raise click.BadParameter(f"{text!r} is not HOST:PORT or :PORT.", param_hint=flag)
    return match[1] or match[2], int(match[3])
