"""Whether a rebuild would bring back the Secrets that a resource owns.

The condition, the webhook's metric and the reports all ask this.
"""

from collections.abc import Iterator

from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason, note
from enbr_core.model.record import NO_ENTRY, Entry
from enbr_core.model.sealed import sealed_for
from enbr_core.model.secrets import CONNECTION
from enbr_core.model.snapshot import Resource
from enbr_core.model.wording import listed, subject
from enbr_core.planner.draft import Draft
from enbr_core.settings.resolve import Settings

_TURN_ON = (
    "Turn on the chart's sealing. If you keep the Secret in another way, annotate the resource"
)


def secret_risk(key: str, role: str, entry: Entry, settings: Settings) -> Finding | None:
    """Judge a Secret that the provider writes, with `entry` as the store has it."""
    what = "connection Secret" if role == CONNECTION else role
    if settings.seals:
        sealed = sealed_for(entry.secrets, entry.external_name, role)
        if not (left_out := sorted(set(sealed.keys) - sealed.tokens.keys()) if sealed else []):
            return None
        return note(
            Reason.SECRET_TOO_LARGE,
            f"{subject(key)} has a {what} that is too large for the store, so {listed(left_out)} "
            "would not come back.",
            key,
            remedy="Use a bucket as the store, or split the composition.",
        )
    if role != CONNECTION:
        return note(
            Reason.GENERATED_PASSWORD,
            f"{subject(key)} has its provider generate the {what}, and nothing seals that. After "
            "a rebuild its Secret would hold a password that the cloud resource does not have.",
            key,
            remedy=f"{_TURN_ON} with {ann.ACCEPT}: GeneratedPassword.",
        )
    if entry.only_observed:
        return None  # Its provider has read every value from the cloud, and can do so again.
    return note(
        Reason.CONNECTION_DETAILS_LOST,
        f"{subject(key)} has a {what}, and nothing seals that. A value that the cloud shows only "
        "at creation would not come back.",
        key,
        remedy=f"{_TURN_ON} with {ann.ACCEPT}: ConnectionDetailsLost.",
    )


def secret_risks(draft: Draft) -> Iterator[Finding]:
    """Judge the live resources by what the function or the webhook can see of their Secrets."""
    snapshot, settings = draft.snapshot, draft.settings
    if not snapshot.source.current:
        return  # A drill has the specs, and asks for itself.
    uses = snapshot.secrets.found if snapshot.secrets else ()
    for key, observed in snapshot.observed.items():
        entry = draft.record.entries.get(key, NO_ENTRY)
        if not (uses or observed.connection_keys or entry.connection_keys or entry.secrets):
            continue
        if not observed.managed or settings.is_recreatable(observed):
            continue
        roles = {use.role for use in uses if use.is_written_by_provider}
        roles |= {each.role for each in entry.secrets if each.keys}
        roles |= {CONNECTION} if observed.connection_keys else set()
        if lost := _lost(key, observed, entry):
            yield lost
        else:
            yield from filter(None, (secret_risk(key, r, entry, settings) for r in sorted(roles)))


def _lost(key: str, observed: Resource, entry: Entry) -> Finding | None:
    if not observed.ready or observed.connection_keys is None:
        return None
    if not (lost := sorted(set(entry.connection_keys) - set(observed.connection_keys))):
        return None
    return note(
        Reason.CONNECTION_DETAILS_LOST,
        f"{subject(key)} was adopted without its connection details {listed(lost)}.",
        key,
        remedy="Put them back into its connection Secret, or replace the credential.",
    )
