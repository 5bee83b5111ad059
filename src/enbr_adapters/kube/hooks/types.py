"""From `selectResource` to the types that a cluster serves."""

from collections.abc import Sequence

from enbr_adapters.kube.discovery import ApiResource, Discovery
from enbr_core.errors import InputError
from enbr_core.hooks import Hook
from enbr_core.hooks.resources import ResourceRef
from enbr_core.model.kinds import is_builtin

#: A cluster may well have no type in one of these yet.
_CROSSPLANE_CATEGORIES = ("composite", "claim", "managed")


async def resolve_types(discovery: Discovery, hook: Hook) -> list[ApiResource]:
    """Return the one type that the hook names, or all of a category or a group."""
    ref = hook.resource
    if ref.name == "*" and ref.group is None:
        raise InputError(
            "'*' alone would select every object in the cluster. "
            "Limit it to one API group by writing GROUP/VERSION/*."
        )
    if ref.version:
        served = await discovery.in_version("/".join(filter(None, (ref.group, ref.version))))
    else:
        served = await discovery.resources(ref.group)
    if named := _named(ref, served):
        if not _editable(named):
            raise InputError(
                f"{named} cannot be listed and patched, as a hook needs. Select another type."
            )
        if hook.namespace and not named.namespaced:
            raise InputError(f"{named} are cluster-scoped. Remove the hook's namespace.")
        return [named]
    several = [each for each in served if ref.name == "*" or ref.name in each.categories]
    if not several and ref.name not in _CROSSPLANE_CATEGORIES:
        raise InputError(
            f"The cluster has no resource type {ref}. Run `kubectl api-resources` to see the types."
        )
    return [each for each in several if _editable(each) and (each.namespaced or not hook.namespace)]


def _named(ref: ResourceRef, served: Sequence[ApiResource]) -> ApiResource | None:
    """Kubernetes' own types come first: providers also have Secrets and Deployments."""
    named = [each for each in served if ref.name in (each.plural, each.singular, each.kind.lower())]
    named = named or [each for each in served if ref.name in each.short_names]
    core = [each for each in named if not each.group]
    built_in = [each for each in named if is_builtin(each.group)]
    best = core or built_in or named
    if len(best) > 1:
        choices = " or ".join(f"{each.api_version}/{each.plural}" for each in best)
        raise InputError(f"{ref} could be {choices}. Write the one that you mean.")
    return best[0] if best else None


def _editable(resource: ApiResource) -> bool:
    return {"list", "patch"} <= set(resource.verbs)
