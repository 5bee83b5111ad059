"""The command tree. Each command lives in a module of its own."""

import click

from enbr_adapters._cli.backup import backup
from enbr_adapters._cli.common import Commands
from enbr_adapters._cli.drill import drill
from enbr_adapters._cli.export import export
from enbr_adapters._cli.hooks import hooks
from enbr_adapters._cli.import_records import import_records
from enbr_adapters._cli.init import init
from enbr_adapters._cli.krm import krm
from enbr_adapters._cli.list_records import list_records
from enbr_adapters._cli.migrate import migrate
from enbr_adapters._cli.purge import purge
from enbr_adapters._cli.release import release
from enbr_adapters._cli.rollback import rollback
from enbr_adapters._cli.show import show
from enbr_adapters._cli.status import status


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="enbr")
def main() -> None:
    """Back up the names of Crossplane's cloud resources, and prove that they would come back.

    \b
    Exit codes: 0 all is safe, 1 error, 2 wrong usage, 3 something is not safe, 130 interrupted.
    Start with: enbr drill --help
    """


main.add_command(backup)
main.add_command(drill)
main.add_command(export)
main.add_command(hooks)
main.add_command(import_records)
main.add_command(init)
main.add_command(krm)
main.add_command(list_records)
main.add_command(migrate)
main.add_command(purge)
main.add_command(release)
main.add_command(rollback)
main.add_command(show)
main.add_command(status)
