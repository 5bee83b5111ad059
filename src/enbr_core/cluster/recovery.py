"""How far one resource has come in a recovery, and what to do about it.

The planner says what a rebuild would do. This says what one has done, so its scale is another.
The first row that fits gives the state:

    the resource                                                      is
    ----------------------------------------------------------------  ---------------
    shows another ID than the stored one, or was created anew         replaced
    has one of the `stops`, such as a creation that was noted         blocked
    is no managed resource, is paused, or is being deleted            unknown
    has an ID that its provider does not find, or lacks its ID        blocked
    is Ready                                                          adopted, or new
    is held                                                           held
    is none of these                                                  unknown
"""

from enum import StrEnum
from fnmatch import fnmatchcase

from attrs import evolve, frozen

from enbr_core.cluster import remarks, stops
from enbr_core.cluster.credentials import gone_name
from enbr_core.cluster.objects import ClusterObject, as_desired
from enbr_core.cluster.report import Node, hint, problem
from enbr_core.cluster.tree import Tree
from enbr_core.model import annotations as ann
from enbr_core.model.decision import Hold
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.kinds import is_listed, is_named_after_object
from enbr_core.model.record import NO_ENTRY, Cause, Entry, Record
from enbr_core.model.secrets import SecretUse
from enbr_core.model.snapshot import same_name
from enbr_core.model.timestamps import seconds
from enbr_core.model.wording import purge, quoted, set_id
from enbr_core.planner.draft import Draft
from enbr_core.planner.holds import awaits_approval
from enbr_core.settings.resolve import Settings


class Recovery(StrEnum):
    """From best to worst. An XR has the worst state below it."""

    #: Its provider has found the stored ID, whether or not it is held.
    ADOPTED = "adopted"
    #: This control plane has created it, and the records know no earlier ID.
    NEW = "new"
    #: It is held, and its provider has not confirmed the stored ID.
    HELD = "held"
    UNKNOWN = "unknown"
    MISSING = "missing"
    BLOCKED = "blocked"
    REPLACED = "replaced"


@frozen
class Allowances:
    """What the user vouches for. A standby may not write, so none of this is stored."""

    #: Cloud IDs, and patterns of record keys and of Secrets, that are gone for good.
    gone: tuple[str, ...] = ()
    #: Kinds that do not become Ready while they are held.
    unready: tuple[str, ...] = ()

    def is_gone(self, external_name: str) -> bool:
        return external_name in self.gone

    def is_given_up(self, use: SecretUse) -> bool:
        return any(fnmatchcase(gone_name(use), p) for p in self.gone if p.startswith("secret:"))


@frozen
class AuditedXr:
    """A live XR beside what the planner finds for it."""

    tree: Tree
    draft: Draft

    @property
    def settings(self) -> Settings:
        return self.draft.settings

    @property
    def record(self) -> Record:
        """As it is stored."""
        return self.draft.found.record

    @property
    def source(self) -> str:
        """The key of `record`. Empty if it has none."""
        return self.draft.found.source

    @property
    def key(self) -> str:
        """The key by which a command finds it."""
        return self.source or str(self.tree.key)

    def entry(self, resource: str) -> Entry:
        """A held resource may have a new key, which a standby cannot write. The plan has it."""
        if resource not in self.record.entries and self.tree.resources[resource].held:
            return self.draft.record.entries.get(resource, NO_ENTRY)
        return self.record.entries.get(resource, NO_ENTRY)

    def needs_name(self, resource: str) -> bool:
        """Whether a resource is found by its external name, and not by its spec or its own name."""
        item = self.tree.resources[resource]
        by_spec = self.settings.is_found_by_spec(item.resource)
        return not (by_spec or is_named_after_object(item.ref.group, item.ref.kind))

    def stored_name(self, resource: str) -> str:
        """The ID that a resource should show. Empty if none is stored, or it needs none."""
        item, entry = self.tree.resources[resource], self.entry(resource)
        is_withheld = entry.moved_to or (entry.only_observed and as_desired(item).may_change)
        if is_withheld and entry.external_name != item.resource.known_name:
            return ""
        return entry.external_name if self.needs_name(resource) else ""


#: What crossplane-runtime reports when it may only observe, and finds nothing.
_NOT_FOUND = "external resource does not exist"
_PAUSED = problem(
    Reason.PAUSED,
    "It is paused, so what it shows may be out of date, and no change of role reaches it.",
    "Remove the annotation crossplane.io/paused.",
)
_CHANGING = problem(
    Reason.PAUSED,
    "It is paused while enbr changes an ID.",
    "Wait. If that was interrupted, run the same command again, or `enbr set-id`.",
)
_DELETING = problem(Reason.BEING_DELETED, "It is being deleted.", "Wait until it is gone.")
_NOT_MANAGED = problem(
    Reason.IDENTITY_UNKNOWN,
    "It is not a managed resource, so enbr can neither hold it nor see what it has adopted.",
    "Check it by hand, and then vouch for its kind with --recreatable.",
)


def judge_resource(key: str, xr: AuditedXr, allowed: Allowances) -> tuple[Node, list[str]]:
    """Return a resource's node, and the IDs that it once had and has no more."""
    item = xr.tree.resources[key]
    live, stored = item.resource.known_name, xr.stored_name(key)
    past = _replaced_here(key, item, xr.record)
    earlier = [name for name in past if name != live and not allowed.is_gone(name)]
    has_gone_back = live in past and item.renamed_by_hand

    finding: Finding | None
    if stored and live not in ("", stored) and (item.held or not allowed.is_gone(stored)):
        state, finding = Recovery.REPLACED, _other_name(key, item, xr)
        earlier.append(stored)
    elif item.reads_another_id(key, xr.record.history):
        state, finding = Recovery.REPLACED, remarks.not_followed(key, item, xr.key)
    elif earlier and not has_gone_back:
        state, finding = Recovery.REPLACED, _created_anew(key, earlier, xr)
    else:
        state, finding = _progress(key, item, xr, allowed)

    abandoned = (
        each.external_name
        for each in xr.record.history
        if (each.resource, each.cause) == (key, Cause.ABANDONED)
        if each.external_name not in (live, stored) and not allowed.is_gone(each.external_name)
    )
    said = [finding] if finding else []
    if item.resource.hold == Hold.UNAPPROVED or (item.held and xr.entry(key).unapproved):
        # It stays held through a take-over, so it need not stand in the way of one.
        said.append(evolve(awaits_approval(key), unsafe=False))
    node = remarks.node_of(item, state, *said, stored=same_name(stored, live))
    if state in (Recovery.ADOPTED, Recovery.HELD):  # Any other status may be another resource's.
        node = evolve(node, preview=item.preview)
    return node, [*earlier, *abandoned]


def at_rest(item: ClusterObject) -> Finding | None:
    """Say why no controller keeps an object up to date, so that what it shows proves nothing."""
    if ann.CHANGING_ID in item.resource.annotations:
        return _CHANGING
    if item.waiting:
        return stops.waiting(item)
    if item.paused:
        return _PAUSED
    return _DELETING if item.deleting else None


def _replaced_here(key: str, item: ClusterObject, record: Record) -> list[str]:
    """The IDs that the store has given up since this object, which has created one, was made."""
    if item.held or ann.CREATE_SUCCEEDED not in item.resource.annotations:
        return []
    return [
        past.external_name
        for past in record.history
        if (past.resource, past.cause) == (key, Cause.REPLACED)
        if past.external_name not in ("", item.ref.name)
        if seconds(past.at) >= seconds(item.resource.created)
    ]


def _progress(
    key: str, item: ClusterObject, xr: AuditedXr, allowed: Allowances
) -> tuple[Recovery, Finding | None]:
    resource, stored = item.resource, xr.stored_name(key)
    is_ready = item.is_found
    if stop := stops.stop_of(key, item, xr.entry(key), xr.key):
        return Recovery.BLOCKED, stop
    if not resource.managed:
        return Recovery.UNKNOWN, _NOT_MANAGED
    if resting := at_rest(item):
        return Recovery.UNKNOWN, resting
    if resource.known_name and _NOT_FOUND in item.sync_error:
        message = f"Its provider finds nothing under {resource.known_name!r}."
        check = "Check the provider's account and region."
        return Recovery.BLOCKED, problem(Reason.DEAD_ID, message, f"{check} {_if_gone(key, xr)}")
    has_unsaved_id = resource.awaits_id and resource.ready
    if not resource.known_name and (stored or has_unsaved_id or (item.held and not is_ready)):
        return Recovery.BLOCKED, _nameless(key, item, xr)
    if is_ready:
        made_here = ann.CREATE_SUCCEEDED in resource.annotations and stored != resource.known_name
        return Recovery.NEW if made_here else Recovery.ADOPTED, None
    if item.held:
        return Recovery.HELD, _unconfirmed(key, item, xr, allowed)
    message = f"It is not Ready yet. {item.sync_error}".strip()
    return Recovery.UNKNOWN, problem(Reason.NOT_READY, message, "Wait, or look at its events.")


def _unconfirmed(key: str, item: ClusterObject, xr: AuditedXr, allowed: Allowances) -> Finding:
    name, said = item.resource.known_name, item.sync_error
    message = f"Its provider has not confirmed that {name!r} exists. {said}".strip()
    has_looked = item.resource.ready is not None
    if has_looked and is_listed(item.ref.group, item.ref.kind, allowed.unready):
        remedy = "--unready lets it pass unchecked, so look for this ID in the cloud yourself."
        return hint(Reason.LIMIT, message, remedy)
    remedy = (
        "Wait. If it stays so, look for the ID in the cloud. If it is there, this kind does not "
        f"become Ready while it is held: pass --unready {item.ref.kind}. {_if_gone(key, xr)}"
    )
    return problem(Reason.ADOPTION_PENDING, message, remedy)


def _if_gone(key: str, xr: AuditedXr) -> str:
    if xr.tree.resources[key].resource.hold != Hold.STANDBY:  # Its neighbours may not be held.
        return (
            f"If it is gone for good, run {set_id(key, xr.key, new=True)}. Then remove the dead ID "
            "from each spec that refers to it."
        )
    return (
        "If it is gone for good, its neighbours must be made anew too, because they keep the dead "
        "ID. Pause their XRs in Git, and delete this object and each one that refers to it while "
        f"they are held. Then run `enbr activate --take-over --force`, which gives up no ID, and "
        f"{purge(key, xr.key)}. Purge each neighbour that is gone too, and unpause the XRs."
    )


def _nameless(key: str, item: ClusterObject, xr: AuditedXr) -> Finding:
    if stored := xr.stored_name(key):
        message = f"It shows no external name, although {stored!r} is stored."
        remedy = f"Run {set_id(key, xr.key)}."
    elif item.resource.creation_begun:
        message = "Its provider has begun to create it, and has not saved an ID."
        if item.status_id:
            message += f" Its status shows {item.status_id!r}."
        remedy = (
            "Wait. If none comes, add LateInitialize to its own managementPolicies. If they have "
            f"that, annotate it in Git with {ann.EXTERNAL_NAME_FROM} and the field that has its ID."
        )
    else:
        message = "No ID is stored for it, so it would be created once this cluster is active."
        remedy = "If it exists, store its ID with `enbr adopt`. If not, activate with --force."
    return problem(Reason.NO_EXTERNAL_NAME, message, remedy)


def _other_name(key: str, item: ClusterObject, xr: AuditedXr) -> Finding:
    live, stored = item.resource.known_name, xr.stored_name(key)
    go_back = set_id(key, xr.key, to=stored)
    if not item.held:
        remedy = (
            f"To go back, run {go_back}, or for many `enbr rollback --from EXPORT --apply`. If "
            f"that ID is gone for good, pass --gone {stored}."
        )
    elif item.resource.creation_begun:  # It was created here before anything could hold it.
        remedy = (
            f"If {stored!r} still exists, run {go_back}, and then delete {live!r} in the cloud. If "
            "it is gone for good, activate with --force."
        )
    else:
        remedy = (
            "The webhook has a standby follow a new ID within minutes. To have it now, or with the "
            f"function alone, run {set_id(key, xr.key)}."
        )
    message = f"It shows {live!r}, but the record has {stored!r}."
    return problem(Reason.NAME_REPLACED, message, remedy)


def _created_anew(key: str, earlier: list[str], xr: AuditedXr) -> Finding:
    return problem(
        Reason.NAME_REPLACED,
        f"Its provider has created it anew, in place of {quoted(earlier)}.",
        "If that still exists, this one is a duplicate: run "
        f"{set_id(key, xr.key, to=earlier[-1])}. If not, pass --gone {earlier[-1]}, and make anew "
        "each resource that still refers to it.",
    )
