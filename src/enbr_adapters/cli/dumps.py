"""Reading `kubectl get -o yaml` output in place of a live cluster."""

from collections.abc import Sequence

from enbr_adapters.cli.printing import interruptible
from enbr_adapters.files import read_documents
from enbr_core.cluster.inventory import Inventory
from enbr_core.cluster.report import problem
from enbr_core.cluster.tree import Forest
from enbr_core.errors import InputError
from enbr_core.model.finding import Reason


def read_dump(paths: Sequence[str], inventory: Inventory) -> Forest:
    def skipped(sentence: str) -> None:
        inventory.gaps.append(problem(Reason.NOT_READ, sentence))

    with interruptible():
        for document in read_documents(paths, skipped):
            inventory.add(document.body)
        return inventory.forest()


def nothing_read(forest: Forest, *, dump: bool) -> InputError:
    """The error for objects among which there is nothing to work on."""
    gaps = "".join(f" {gap}" for gap in forest.gaps[:3])
    return InputError(
        f"{'The dump' if dump else 'The cluster'} holds no XR, and no managed resource that stands "
        f"alone.{gaps} Dump XRs with their resources: "
        "kubectl get composite,managed -A -o yaml --show-managed-fields"
    )
