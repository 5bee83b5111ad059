"""Stored names, written into manifests: external names, and the XR that each claim had."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve, frozen

from enbr_core.errors import EnbrError, InputError
from enbr_core.hooks import Target
from enbr_core.krm.items import Result, is_local, target_of, with_values
from enbr_core.krm.records import ManifestRecords, group_of
from enbr_core.model import annotations as ann
from enbr_core.model.decision import Decision, Hold, Outcome
from enbr_core.model.finding import Reason
from enbr_core.model.key import NONE, SELF, parse_key
from enbr_core.model.manifest import (
    CLAIM_FIELDS,
    MANAGED_FIELDS,
    Manifest,
    map_at,
    read_composite,
    read_resource,
    text_at,
)
from enbr_core.model.plan import held_policies
from enbr_core.model.record import NO_ENTRY, Entry, Record
from enbr_core.model.snapshot import Resource
from enbr_core.model.xrd import read_xrd
from enbr_core.planner.decide import Arrival, decide
from enbr_core.planner.mode import Mode
from enbr_core.planner.restore import name_edit
from enbr_core.ports import Stored
from enbr_core.settings.resolve import Settings, resolve_settings
from enbr_core.settings.sources import DeploymentSettings
from enbr_core.settings.step_input import Input
from enbr_core.settings.validate import Adoption

_CLAIM_SIGNS = (*CLAIM_FIELDS, "compositionRef", "compositionSelector")

_Change = tuple[Manifest, Result | None]


def settings_for(item: Manifest, given: Input, deployment: DeploymentSettings) -> Settings:
    """Resolve settings as the function will for the XR, which gets its claim's annotations."""
    return resolve_settings(read_composite(item), evolve(given, enabled=True), deployment)


def cluster_ids(
    items: Sequence[Manifest], given: Input, deployment: DeploymentSettings
) -> list[str]:
    """Name the cluster ids whose records `restore_names` needs."""
    return sorted({settings_for(item, given, deployment).cluster_id for item in [{}, *items]})


def restore_names(
    items: Sequence[Manifest],
    given: Input,
    deployment: DeploymentSettings,
    records: Mapping[str, ManifestRecords],
) -> tuple[list[Manifest], list[Result]]:
    """Fill in what each manifest leaves out. `records` is by cluster id."""
    restorer = _Restorer(
        given, deployment, settings_for({}, given, deployment), records, _defined(items)
    )
    edited, results = list(items), list(_warnings(given, records))
    for index, item in enumerate(items):
        target = target_of(item)
        try:
            edited[index], result = restorer.restore(item, target)
        except EnbrError as error:
            result = Result("error", str(error))
        if result:
            results.append(evolve(result, message=f"{target}: {result.message}", item=index))
    return edited, results


def _warnings(given: Input, records: Mapping[str, ManifestRecords]) -> Iterator[Result]:
    if not any(records.values()):
        ids = ", ".join(map(repr, records))
        yield Result("warning", f"The store holds nothing under cluster id {ids}. Check clusterId.")
    if given.adoption is Adoption.VERIFY:
        message = (
            "adoption: verify does not hold standalone resources: a dead name is created anew."
        )
        yield Result("warning", message)


def _defined(items: Sequence[Manifest]) -> dict[tuple[str, str], str]:
    """Map each group and kind that an XRD defines to its XR's kind."""
    xrds = [read_xrd(i) for i in items if text_at(i, "kind") == "CompositeResourceDefinition"]
    return {(xrd.group, kind): xrd.kind for xrd in xrds for kind in (xrd.kind, xrd.claim_kind)}


@frozen
class _Restorer:
    _given: Input
    _deployment: DeploymentSettings
    _base: Settings
    _records: Mapping[str, ManifestRecords]
    _xr_kinds: Mapping[tuple[str, str], str]

    def restore(self, item: Manifest, target: Target) -> _Change:
        kind, spec = (group_of(target), target.kind), map_at(item, "spec")
        xr_kind = self._xr_kinds.get(kind, "")
        skipped = is_local(target) or ann.RESOURCE_KEY in target.annotations or not target.name
        if skipped or "." not in kind[0] or xr_kind == target.kind or "crossplane" in spec:
            return item, None
        if "forProvider" in spec and not xr_kind and kind not in self._claim_kinds():
            return self._managed(item, target)
        # A claim's or an XR's own schema may well have a deletionPolicy.
        surely = bool(xr_kind) or kind in self._claim_kinds()
        surely |= bool(target.namespace) and any(name in spec for name in _CLAIM_SIGNS)
        change = self._claim(item, target, xr_kind, surely=surely)
        if surely or change[1] or not any(name in spec for name in MANAGED_FIELDS):
            return change
        return self._managed(item, target)

    def _claim_kinds(self) -> set[tuple[str, str]]:
        return {kind for records in self._records.values() for kind in records.claim_kinds}

    def _managed(self, item: Manifest, target: Target) -> _Change:
        settings = settings_for(item, self._given, self._deployment)
        resource, records = read_resource(item), self._records[self._base.cluster_id]
        try:
            stored = records.of_resource(target)
        except EnbrError:
            # A name in the manifest is the way out of trouble with its record.
            if settings.restore_only or not resource.external_name:
                raise
            stored = None
        entry = stored.record.entries.get(SELF, NO_ENTRY) if stored else NO_ENTRY
        if stored and _is_of_xr(stored.record, resource):
            return item, None  # An XR, which the composition function restores.

        # Nothing here sees a resource become Ready, so a hold for verification would never end.
        settings = evolve(settings, adoption=Adoption.IMMEDIATE)
        mode = Mode.RESTORE_ONLY if settings.restore_only else Mode.ACTIVE
        decision = decide(SELF, resource, entry, Arrival(mode, settings, has_step=False))
        has_name = decision.name or resource.external_name
        if settings.problems and not has_name:  # They may have meant restore-only.
            raise InputError(" ".join(settings.problems))
        if entry is NO_ENTRY and not has_name and (twin := records.twin_of(target)):
            message = _carry_over(twin, target, self._base)
            return item, Result("error" if settings.restore_only else "warning", message)
        return _edited(item, resource, entry, decision), _result(decision, resource, self._base)

    def _claim(self, item: Manifest, target: Target, xr_kind: str, *, surely: bool) -> _Change:
        settings = settings_for(item, self._given, self._deployment)
        own = text_at(item, "spec", "resourceRef", "name")
        try:
            stored = self._records[settings.cluster_id].of_claim(target, xr_kind)
        except EnbrError:
            if not own:
                raise
            stored = None
        if own:
            return item, _other_xr(own, stored)
        if settings.purging or not (stored or surely):
            return item, None
        if settings.problems:
            raise InputError(" ".join(settings.problems))
        if stored is None:
            return item, _no_xr(settings)
        if settings.cluster_id_defaulted:
            raise InputError(
                f"The record {stored.key} is of this claim, but no cluster id is set, so it may "
                "be another cluster's. If it is this one's, set clusterId: default."
            )
        key = parse_key(stored.key)
        reference = {"apiVersion": key.api_version, "kind": key.kind, "name": key.name}
        restored = with_values(item, ("spec", "resourceRef"), reference)
        return restored, Result(
            "info", f"Restored the reference to {key.kind} {key.name}.", restored=True
        )


def _is_of_xr(record: Record, resource: Resource) -> bool:
    """An XR's own schema may have a policy or `forProvider`, so only its record can tell."""
    if SELF not in record.entries:
        return bool(record.entries) or not resource.provided
    return not resource.provided and record.entries[SELF].kind != resource.kind


def _edited(item: Manifest, resource: Resource, entry: Entry, decision: Decision) -> Manifest:
    if decision.outcome is Outcome.STOPPED:
        return item
    # A tracking annotation would change with every build, and nothing would keep it up to date.
    added = name_edit(decision, resource, None, entry, "").annotations.items()
    values = {name: value for name, value in added if name not in ann.TRACKING}
    if decision.hold:
        values[ann.HELD] = decision.hold.value
        item = with_values(item, ("spec",), {"managementPolicies": held_policies(saves_id=False)})
    return with_values(item, ("metadata", "annotations"), values) if values else item


def _result(decision: Decision, resource: Resource, settings: Settings) -> Result | None:
    finding, name = decision.finding, decision.name or resource.external_name
    if finding and finding.reason is Reason.RESTORE_INCOMPLETE:
        return Result(
            "error",
            f"{finding.message} So it would be created, and restoreOnly is on. Check the store and "
            f"the cluster id {settings.cluster_id!r}, or remove restoreOnly to have it created.",
        )
    if decision.outcome is Outcome.STOPPED:
        return Result("error", str(finding))
    if decision.hold in (Hold.UNPROVEN, Hold.UNAPPROVED):
        message = (
            f"Its external name {name!r} is from `enbr adopt`, so it is held at managementPolicies "
            "[Observe], and nothing releases it but you. Once it is Ready, run `enbr backup` and "
            f"`enbr adopt FILE --approve`, set its own managementPolicies, and remove {ann.HELD}. "
            "Until then, keep Git's copy from syncing."
        )
        return Result("warning", message, restored=True)
    if finding is None or decision.outcome in (Outcome.ADOPTED, Outcome.HARMLESS):
        restored = Result("info", f"Restored the external name {name!r}.", restored=True)
        return restored if decision.name else None
    if finding.reason is not Reason.NOTHING_TO_RESTORE:
        return Result("warning", str(finding), restored=bool(decision.name))
    if resource.external_name:
        return None  # It is new to the store, and its manifest says what it stands for.
    as_new = f"Under cluster id {settings.cluster_id!r}, it will be applied as new."
    return Result("warning", f"{finding.message} {as_new} {finding.remedy}".strip())


def _carry_over(twin: Stored, target: Target, settings: Settings) -> str:
    key = parse_key(twin.key)
    namespace = target.namespace or ("YOUR_NAMESPACE" if key.namespace == NONE else NONE)
    command = shlex.join(
        [
            *("enbr", "migrate", twin.key, "--map-namespace", f"{key.namespace}={namespace}"),
            *("--map-kind", f"{key.kind}={target.api_version}/{target.kind}"),
            *("--store", str(settings.store), "--cluster-id", settings.cluster_id),
        ]
    )
    return (
        f"It has no record, but its twin in the other scope has {twin.key}, with the external name "
        f"{twin.record.entries[SELF].external_name!r}. As it is, it would be created a second "
        f"time. To carry the name over, run `{command}`."
    )


def _other_xr(own: str, stored: Stored | None) -> Result | None:
    if stored is None or (name := parse_key(stored.key).name) == own:
        return None
    message = f"Its spec.resourceRef.name, {own!r}, is kept, though the store has {name!r}."
    return Result("warning", message)


def _no_xr(settings: Settings) -> Result | None:
    if settings.names_source:  # The function reads that record in place of the claim's own.
        return None
    message = f"No XR is stored under cluster id {settings.cluster_id!r}"
    if not settings.restore_only:
        return Result("warning", f"{message}, so it will be applied as new.")
    return Result(
        "error",
        f"{message}, and restoreOnly is on. Check the store and clusterId, write spec.resourceRef "
        "into the manifest, or remove restoreOnly to have it created.",
    )
