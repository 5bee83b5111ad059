"""What the live cluster says to `enbr adopt`: whether an ID is free, and what approving it does."""

from collections.abc import Iterator

from attrs import evolve

from enbr_core.cluster.audit import Audit
from enbr_core.cluster.backup import unread
from enbr_core.cluster.id_changes import managers_of_id
from enbr_core.cluster.objects import ClusterObject
from enbr_core.errors import InputError
from enbr_core.model.decision import Hold
from enbr_core.model.wording import quoted
from enbr_core.record_edits.adopt import AdoptedId, Adoption
from enbr_core.record_edits.change import ChangeSet, ObjectChange, plan_note, plan_warning

_UNSEEN = plan_warning(
    "No cluster was read, so enbr could not show what the providers will change in the cloud."
)
_FORECAST = plan_note(
    "Once a hold ends, the provider makes the cloud match the spec. It may also reset a field that "
    "the spec leaves out, and remove each tag that the spec lacks."
)


def check_adoption(adoption: Adoption, audit: Audit | None) -> ChangeSet:
    """Refuse what the cluster speaks against, and add a preview of each resource to approve."""
    plan, approving = adoption.plan, any(each.is_approved_now for each in adoption.ids)
    if audit is None:
        return plan.adding(_UNSEEN) if approving else plan

    previews = []
    for each in adoption.ids:
        _, own = audit.find(each.key, each.resource)
        if each.is_new or each.is_approved_now:
            _check_is_free(each, own, audit)
        if each.is_approved_now:
            previews.append(_preview(each, _found(each, own)))
    plan = evolve(plan, changes=(*plan.changes, *previews)).adding(*unread(audit.forest))
    return plan.adding(_FORECAST) if approving else plan


def _check_is_free(adopted: AdoptedId, own: ClusterObject | None, audit: Audit) -> None:
    given = adopted.given
    group, kind = own.ref[:2] if own and not given.kind else (given.group, given.kind)
    for other in managers_of_id(audit.forest, group, kind, given.external_name):
        # An XR is made observe-only so that another can take its resources over.
        if other is not own and other.resource.hold != Hold.OBSERVE_ONLY:
            other_kind = "" if kind else " If this is another kind, give its apiVersion and kind."
            raise InputError(
                f"{other.ref} already manages {given.external_name!r}, and deleting either object "
                f"would delete it for both. To give it to another XR, use `enbr move`.{other_kind} "
                "If it is a namesake in another account, adopt it with --no-cluster."
            )


def _found(adopted: AdoptedId, own: ClusterObject | None) -> ClusterObject:
    """Nothing can be compared until a provider has read the cloud resource."""
    name, what = adopted.given.external_name, f"Resource {adopted.resource!r} of {adopted.key}"
    if own is None or own.waiting:
        why = "has not been applied yet. Apply its target, or leave it out of the file."
    elif own.resource.known_name != name:
        why = f"does not show the ID {name!r} yet. Run `enbr audit`."
    elif not (own.is_found or adopted.given.verified):
        why = (
            "is not Ready, so its provider may not have found it. Run `enbr audit --wait`. If its "
            "kind is never Ready while it is held, check its status and add `verified: true`."
        )
    else:
        return own
    raise InputError(f"Nothing was approved. {what} {why}")


def _preview(adopted: AdoptedId, own: ClusterObject) -> ObjectChange:
    lines = tuple(_lines(adopted, own)) or ("No difference is known.",)
    return ObjectChange(str(own.ref), "\n".join(lines), stakes=lines)


def _lines(adopted: AdoptedId, own: ClusterObject) -> Iterator[str]:
    if own.preview is None:
        yield "It is not held."
        return
    yield from own.preview.lines()
    if source := adopted.given.source:
        lacking, differing = source.compare_tags(own.preview.tags)
        for names, how in ((lacking, "the spec lacks"), (differing, "differ in the spec")):
            if names:
                yield f"{source.address} has tags that {how}: {quoted(names, len(names))}."
