"""What is known of a creation: whether it has ended, and whether a restored ID was ever found.

The gate notes a creation in the resource's entry before the provider begins it. Until the note
goes, a cloud resource may exist that the store has no ID for. It goes when:

    the object                                                   because
    -----------------------------------------------------------  ---------------------------------
    has become Ready under the stored ID since the note          the stored ID is alive
    began it and shows a new ID, which is stored                 that is what was created
    began it, and has had it succeed under its `metadata.name`   another would get the same name

A failure does not end it. A call that timed out may have worked, and upjet tries again in the
background while it reports the last failure.
"""

from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, fatal
from enbr_core.model.record import Creation, Entry
from enbr_core.model.snapshot import Resource
from enbr_core.model.timestamps import seconds
from enbr_core.model.wording import purge, set_id, subject


def has_ended(creation: Creation, entry: Entry, old: Entry, observed: Resource) -> bool:
    """The table above. `entry` is `old`, brought up to date with `observed`."""
    name, began = entry.external_name, seconds(creation.began)
    if not name or name != observed.known_name:
        return False
    # On a standby or in a snapshot, a resource that has vanished stays Ready under its dead ID.
    if observed.progress and seconds(observed.progress.ready_since) >= began:
        return True
    if observed.annotations.get(ann.CREATE_PENDING) not in (creation.began, creation.follows):
        return False
    if name == observed.name:
        return observed.stamp(ann.CREATE_SUCCEEDED) >= began
    return name != old.external_name


def has_begun(observed: Resource, creation: Creation) -> bool:
    """Whether the update that the gate allowed has reached the object."""
    return observed.annotations.get(ann.CREATE_PENDING) == creation.began


def has_failed(observed: Resource, creation: Creation) -> bool:
    """Whether the object shows this attempt, and a failure.

    upjet stamps a retry with the failure before it, so only its condition tells how that ended.
    """
    if not has_begun(observed, creation) or observed.creation_incomplete:
        return False
    in_background = observed.progress.failed_in_background if observed.progress else None
    return observed.creation_failed if in_background is None else in_background


def was_given_its_id(observed: Resource) -> bool:
    """Whether enbr or a backup tool gave the object its ID, and it has created nothing itself."""
    created = observed.stamp(ann.CREATE_SUCCEEDED)
    if created:
        return created < seconds(observed.created)
    return ann.EXTERNAL_NAME_RESTORED in observed.annotations


def is_adopted(observed: Resource) -> bool:
    """Whether the object has not created its cloud resource, whoever gave it the ID."""
    return not observed.creation_begun or was_given_its_id(observed)


def has_found(observed: Resource, entry: Entry) -> bool:
    """Whether the provider of a restored object has found the stored ID."""
    is_stored = observed.known_name == entry.external_name
    return bool(observed.ready) and is_stored and was_given_its_id(observed)


def began_earlier(key: str, creation: Creation, record_key: str = "KEY") -> Finding:
    return fatal(
        Reason.CREATION_BEGUN,
        f"{subject(key)} may exist under an ID that was never stored. Creation began at "
        f"{creation.began}: look for it in the cloud.",
        key,
        remedy="If a provider is still creating it, wait. Otherwise, on a standby, first take over "
        "with --force, which does not let it be created. If it is there, run "
        f"{set_id(key, record_key, to='ID')}. If it is not, run {purge(key, record_key)}.",
    )
