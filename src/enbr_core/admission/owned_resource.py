"""Where an object's entry is, and the snapshots that show the planner just that object."""

from attrs import evolve, frozen

from enbr_core.admission.calls import KindInfo, WebhookConfig
from enbr_core.admission.change import annotation, managers_of, uid_of
from enbr_core.admission.held import own_policies
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, warning
from enbr_core.model.key import SELF, identify
from enbr_core.model.manifest import (
    Manifest,
    condition_of,
    last_applied,
    read_composite,
    read_resource,
    text_at,
)
from enbr_core.model.record import Creation
from enbr_core.model.ref import Ref
from enbr_core.model.snapshot import (
    Composite,
    NameOwner,
    Policies,
    Progress,
    Resource,
    Snapshot,
    Source,
)
from enbr_core.model.timestamps import seconds
from enbr_core.settings.resolve import Settings
from enbr_core.settings.validate import OnRecreate

#: The settings that a standalone resource takes from its own annotations. Its store and cluster id
#: are always the deployment's, which is where `enbr backup` and `enbr krm` look.
_OWN_SETTINGS = frozenset(
    {"enable-external-store", "observe-only", "restore-only", "require-restore"}
    | {"on-recreate", "adoption", "name-conflict", "restore-from", "accept"}
)
_FROM_MANIFEST = frozenset({ann.PREVIOUS_RESOURCE_NAME, ann.PRESERVE_ANNOTATIONS})
#: Stands for the key of a resource that has none, so that no entry is taken for its own.
_NO_KEY = "(unknown)"
_ANONYMOUS = warning(
    Reason.IDENTITY_UNKNOWN,
    "It comes from a template with no name, so a rebuild may not find its external name. Give "
    "every template in the Composition a name.",
)


@frozen(kw_only=True)
class OwnedResource:
    """A managed resource or a nested XR, as one resource of its XR."""

    item: Manifest
    #: Its name in the composition.
    key: str
    xr: Composite
    settings: Settings
    #: The group, kind and name of the other resources that the XR lists.
    others: frozenset[tuple[str, str, str]] = frozenset()
    #: The XR itself, if that is nested.
    parent: "OwnedResource | None" = None
    #: It is an XR, whatever its spec looks like.
    nested: bool = False
    #: It is in a namespace, and its XR is not and has resources outside that namespace too.
    shared: bool = False
    #: An XR composes it from a template with no name, so it is stored as if it stood alone.
    anonymous: bool = False
    #: Why it has no entry, although it is marked as composed.
    stray: str = ""

    @property
    def record_key(self) -> str:
        return str(identify(self.xr).key)

    @property
    def composed(self) -> bool:
        return bool(annotation(self.item, ann.RESOURCE_KEY)) and not self.stray

    def lineage(self) -> list["OwnedResource"]:
        """This resource, and then each XR above it which is itself composed."""
        return [self, *(self.parent.lineage() if self.parent else ())]

    def remarks(self) -> list[Finding]:
        """Say why a rebuild would not find this resource's name."""
        if self.stray:
            return [warning(Reason.OWNER_UNVERIFIED, self.stray)]
        return [_ANONYMOUS] if any(not p.key or p.anonymous for p in self.lineage()) else []

    def arriving(self) -> Snapshot:
        """The snapshot in which the object is about to be created."""
        wanted = evolve(self._resource(), name_owner=NameOwner.UNKNOWN, ready=None, child_key="")
        return self._snapshot(wanted, None)

    def live(self, creation: Creation | None = None) -> Snapshot:
        """The snapshot in which it exists, and in which its provider may ask for a `creation`."""
        seen = self._resource()
        name, found = seen.external_name, seen.annotations
        restored = (
            ann.EXTERNAL_NAME_RESTORED in found and found.get(ann.STORED_EXTERNAL_NAME) == name
        )
        chosen = name not in ("", seen.name) and not (restored or seen.creation_begun)
        kept = {n: found[n] for n in found.keys() & _FROM_MANIFEST}
        # Git may state a name that the provider has since replaced.
        applied = annotation(last_applied(self.item), ann.EXTERNAL_NAME)
        if chosen:
            kept[ann.EXTERNAL_NAME] = name
        elif applied not in ("", name):
            kept[ann.EXTERNAL_NAME] = applied
        wanted = evolve(seen, annotations=kept)
        # The webhook applies nothing, so the planner must neither send the name nor let it go.
        observed = evolve(
            read_resource(self.item),
            ready=seen.ready and not _is_ready_from_before(self.item),
            name_owner=NameOwner.OTHER,
            managed=seen.managed,
            child_key=seen.child_key,
            progress=progress_of(self.item, is_asking=creation is not None),
        )
        return evolve(self._snapshot(wanted, observed), creation=creation)

    def _resource(self) -> Resource:
        """The object with its own policies. A paused one is held too, or it could be unpaused."""
        resource, own = read_resource(self.item), own_policies(self.item)
        policies = resource.policies or Policies()
        hidden = policies.management is not None and not own
        if own:
            policies = evolve(policies, management=tuple(own))
        elif policies.management is not None:
            policies = Policies()
        child_key = str(identify(read_composite(self.item)).key) if self.nested else ""
        return evolve(
            resource,
            managed=not self.nested,
            provided=not self.nested,
            policies=policies,
            policies_hidden=hidden,
            child_key=child_key,
            is_xr=self.nested,
        )

    def _snapshot(self, desired: Resource, observed: Resource | None) -> Snapshot:
        seen = {self.key: observed} if observed else {}
        return Snapshot(self.xr, {self.key: desired}, seen, source=Source.LIVE, others=self.others)


def _is_ready_from_before(item: Manifest) -> bool:
    """A provider begins to replace a resource before it takes back the condition Ready."""
    since = seconds(text_at(condition_of(item, "Ready"), "lastTransitionTime"))
    return 0 < since < seconds(annotation(item, ann.CREATE_PENDING))


def progress_of(item: Manifest, *, is_asking: bool = False) -> Progress:
    """`is_asking` says that its provider is at the gate, which the object does not show yet."""
    ready = condition_of(item, "Ready")
    appliers = (each.get("operation") for each in managers_of(item, ann.EXTERNAL_NAME))
    applied = annotation(last_applied(item), ann.EXTERNAL_NAME)
    was_refused = ready.get("reason") == "Creating" and not read_resource(item).creation_begun
    # Without LateInitialize, as under a hold, upjet becomes Ready and keeps the dead ID's name.
    name, read = annotation(item, ann.EXTERNAL_NAME), text_at(item, "status", "atProvider", "id")
    is_stated, live = "Apply" in appliers or applied == name, read_resource(item)
    # The status of some kinds has another ID than the name that their manifest gives them.
    is_chosen = is_stated and ann.EXTERNAL_NAME_RESTORED not in live.annotations
    is_trusted = is_chosen and live.late_initializes
    is_ready = ready.get("status") == "True" and (name in read or read in name or is_trusted)
    background = condition_of(item, "LastAsyncOperation")
    return Progress(
        uid=uid_of(item),
        ready_since=text_at(ready, "lastTransitionTime") if is_ready else "",
        status_id=read,
        failed_in_background=background.get("status") == "False" if background else None,
        found_nothing=is_asking or was_refused,
        name_is_stated=is_stated,
    )


def only_looking(settings: Settings) -> Settings:
    """A look at a record creates nothing, so it need not ask whether the IDs are dead."""
    return evolve(settings, on_recreate=OnRecreate.ADOPT)


def is_deleting(item: Manifest) -> bool:
    return bool(text_at(item, "metadata", "deletionTimestamp"))


def with_handed_down(xr: Composite, above: Settings) -> Composite:
    """Give an XR the annotations that the function would put on it for its parent."""
    handed = {name.removeprefix(ann.PREFIX): value for name, value in above.handed_down}
    forced = {"observe-only": "true"} if above.observe_only else {}
    return evolve(xr, annotations={**handed, **xr.annotations, **forced})


def as_standalone(
    item: Manifest, kind: KindInfo, config: WebhookConfig, above: Settings | None = None
) -> OwnedResource:
    """A resource that is its own record. `above` is from an XR that controls it."""
    ref, own = Ref.of(item), read_composite(item).annotations
    xr = Composite(
        api_version=kind.api_version,
        kind=ref.kind,
        name=ref.name,
        namespace=ref.namespace,
        uid=text_at(item, "metadata", "uid"),
        annotations={name: value for name, value in own.items() if name in _OWN_SETTINGS},
    )
    xr = with_handed_down(xr, above) if above else xr
    settings = config.settings(xr)
    # A tenant chooses its name freely, so being a cluster-scoped resource's namesake is no proof.
    settings = evolve(settings, allowed_namespaces=settings.allowed_namespaces or ())
    return OwnedResource(item=item, key=SELF, xr=xr, settings=settings)


def as_stray(item: Manifest, kind: KindInfo, config: WebhookConfig, why: str) -> OwnedResource:
    """A resource whose XR is not known. It is good only for deciding on a hold."""
    owned = as_standalone(item, kind, config)
    settings = evolve(only_looking(owned.settings), restore_from=None)
    return evolve(owned, key=_NO_KEY, settings=settings, stray=why)
