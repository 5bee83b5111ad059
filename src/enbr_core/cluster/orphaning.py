"""Whether deleting an object deletes its cloud resource, for `move`, `migrate` and `handover`."""

from collections.abc import Iterator
from enum import StrEnum

from attrs import evolve

from enbr_core.cluster.objects import ClusterObject
from enbr_core.cluster.setup import Setups
from enbr_core.cluster.tree import Tree
from enbr_core.model import annotations as ann
from enbr_core.model.plan import Hold
from enbr_core.model.snapshot import Policies
from enbr_core.planner.scope import dies_with_object
from enbr_core.settings.validate import Adoption


class Deletes(StrEnum):
    """Each is the verb for "deleting the object ... delete the cloud resource"."""

    WOULD = "would"
    #: Not at this moment, but a hold or a pause may end before the object is gone.
    COULD = "could"


def deleted_with_object(
    root: Tree, setups: Setups, *, fenced: bool = False, observe_only: bool = False
) -> Iterator[tuple[Tree, ClusterObject, Deletes]]:
    """Yield each resource below an XR whose cloud resource is not sure to outlive its object.

    Only two holds last as long as the user needs them: observe-only while an XR still asks for it,
    and a standby's if a handover has `fenced` the cluster. Any other may end at any moment, so such
    an object is judged by its own policies. `observe_only` says that an XR above `root` asks.
    """
    observe_only = observe_only or setups.of(root).own.observe_only
    lasts = {Hold.OBSERVE_ONLY.value: observe_only, Hold.STANDBY.value: fenced or observe_only}
    for key, item in root.resources.items():
        if key in root.nested:
            continue
        if not (item.held or _is_being_verified(item, root, setups)):
            if dies_with_object(item.resource):
                yield root, item, Deletes.WOULD
            elif _could_delete(item, (item.resource.policies or Policies()).management):
                yield root, item, Deletes.COULD
        elif not lasts.get(item.resource.annotations.get(ann.HELD, "")):
            own = item.noted_policies  # Those of the function's holds are in the Composition.
            if own is None or _could_delete(item, tuple(own)):
                yield root, item, Deletes.COULD
    for below in (*root.nested.values(), *root.unnamed):
        yield from deleted_with_object(below, setups, fenced=fenced, observe_only=observe_only)


def _could_delete(item: ClusterObject, management: tuple[str, ...] | None) -> bool:
    """`[]` only makes a deletion hang until someone sets the policies back, so it counts as `*`."""
    policies = evolve(item.resource.policies or Policies(), management=management or None)
    return dies_with_object(evolve(item.resource, policies=policies))


def _is_being_verified(item: ClusterObject, tree: Tree, setups: Setups) -> bool:
    """Whether it is held for `adoption: verify` by a function that writes no `held` annotation."""
    is_restored = ann.EXTERNAL_NAME_RESTORED in item.resource.annotations
    verifies = not tree.standalone and setups.of(tree).own.adoption is Adoption.VERIFY
    return verifies and is_restored and item.only_observes
