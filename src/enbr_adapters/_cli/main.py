"""The command tree. Each command lives in a module of its own."""

import click

from enbr_adapters._cli.common import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="enbr")
def main() -> None:
    """Back up the names of Crossplane's cloud resources, and prove that they would come back.

    \b
    Exit codes: 0 all is safe, 1 error, 2 wrong usage, 3 something is not safe, 130 interrupted.
    Start with: enbr drill --help
    """
