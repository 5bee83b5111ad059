"""Crossplane's reconcilers of claims and XRs."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from attrs import define, field

from enbr_core.errors import ConflictError
from enbr_core.model import annotations as ann
from enbr_core.model.manifest import (
    CLAIM_NAME,
    CLAIM_NAMESPACE,
    COMPOSITE,
    Manifest,
    condition_of,
    list_at,
    machinery,
    map_at,
    text_at,
)
from enbr_core.model.plan import PROTECTED
from enbr_core.model.ref import Ref
from enbr_core.model.snapshot import COMPOSED_MANAGER
from enbr_core.testing.simulator.api import Api, copied
from enbr_core.testing.simulator.pipeline import Composition, FunctionStep, Request, Response
from enbr_core.testing.simulator.provider import Provider, is_paused


@define
class Crossplane:
    """`compositions` is keyed by XR kind. Kind `K` is a claim if only `XK` has a composition."""

    api: Api
    provider: Provider
    compositions: Mapping[str, Composition]
    #: Composed resources as last read. Like an informer's cache, it lags but never goes back.
    cache: dict[Ref, dict[str, Any]] = field(factory=dict)

    def is_claim(self, ref: Ref) -> bool:
        return ref.kind not in self.compositions and f"X{ref.kind}" in self.compositions

    def bind_claim(self, ref: Ref) -> None:
        """Give a claim its XR, under a name that ends in five random characters."""
        claim = self.api.get(ref)
        if claim is None:
            return
        metadata, spec = claim["metadata"], claim.setdefault("spec", {})
        name = text_at(spec, "resourceRef", "name") or f"{ref.name}-{_hash(metadata['uid'])[:5]}"
        kind = {"apiVersion": claim["apiVersion"], "kind": f"X{ref.kind}"}
        spec["resourceRef"] = kind | {"name": name}
        self.api.update(claim, "crossplane")
        labels = {
            **metadata.get("labels", {}),
            CLAIM_NAME: ref.name,
            CLAIM_NAMESPACE: ref.namespace,
        }
        body = {
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": metadata.get("annotations"),
            },
            "spec": {**spec, "resourceRef": None, "claimRef": _reference(claim)},
        }
        self.api.apply(kind | body, "apiextensions.crossplane.io/claim")

    def reconcile(self, ref: Ref, step: FunctionStep, *, stale: bool = False) -> Response | None:
        """Run the pipeline once and apply what it wants. `stale` reads from the cache."""
        xr = self.api.get(ref)
        if xr is None:
            return None
        if is_paused(xr):
            paused = {"type": "Synced", "status": "False", "reason": "ReconcilePaused"}
            self.api.update(xr | {"status": {"conditions": [paused]}}, "crossplane")
            return None
        xr["metadata"].setdefault("labels", {}).setdefault(COMPOSITE, ref.name)
        _machinery(xr).setdefault("compositionRef", {"name": ref.kind.lower()})
        observed = self._observe(xr, stale=stale)
        details = {
            key: self.provider.details.get(item["metadata"]["uid"], {})
            for key, item in observed.items()
        }
        request = Request(copied(xr), observed, details)
        response = step(request, self.compositions[ref.kind](request))
        if not response.fatal:
            self._compose(xr, observed, response.desired)
        _set_status(xr, observed, response)
        self.api.update(xr, "crossplane")
        return response

    def delete(self, ref: Ref) -> None:
        """Delete an object and all below it. No function runs."""
        if (item := self.api.get(ref)) is None:
            return
        bound = map_at(item, "spec", "resourceRef")
        for child in [*children(item), *([Ref.of(bound)] if bound else [])]:
            self.delete(child)
        self.provider.finalize(item)
        self.api.delete(ref)
        self.cache.pop(ref, None)

    def _observe(self, xr: Manifest, *, stale: bool) -> dict[str, dict[str, Any]]:
        observed = {}
        for ref in children(xr):
            # On a miss, Crossplane asks the API server.
            item = (self.cache.get(ref) if stale else None) or self.api.get(ref)
            if item and controller_uid(item) in ("", xr["metadata"]["uid"]):
                self.cache[ref] = item
                observed[item["metadata"]["annotations"][ann.RESOURCE_KEY]] = item
        return observed

    def _compose(
        self, xr: dict[str, Any], observed: Mapping[str, Manifest], desired: Mapping[str, Manifest]
    ) -> None:
        rendered = [_render(xr, key, item, observed.get(key)) for key, item in desired.items()]
        for key in observed.keys() - desired.keys():
            self.delete(Ref.of(observed[key]))
        ref = Ref.of(xr)
        _machinery(xr)["resourceRefs"] = [_reference(item, ref.namespace) for item in rendered]
        manager = f"{COMPOSED_MANAGER}/{_hash(f'{ref.name}{ref.kind}.{ref.group}')}"
        with suppress(ConflictError):  # The reconcile ends, and is tried again.
            for item in rendered:
                present = self.api.get(Ref.of(item)) or {}
                if controller_uid(present) in ("", xr["metadata"]["uid"]):
                    self.api.apply(item, manager)


def children(xr: Manifest) -> list[Ref]:
    refs = map(Ref.of, list_at(machinery(xr), "resourceRefs"))
    return [ref._replace(namespace=ref.namespace or Ref.of(xr).namespace) for ref in refs]


def controller_uid(item: Manifest) -> str:
    return text_at(item, "metadata", "ownerReferences", "0", "uid")


def _machinery(xr: dict[str, Any]) -> dict[str, Any]:
    spec: dict[str, Any] = xr.setdefault("spec", {})
    return spec.setdefault("crossplane", {}) if Ref.of(xr).namespace else spec


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _reference(item: Manifest, home: str = "") -> dict[str, str]:
    """A namespaced XR refers to what is in its own namespace, `home`, by name alone."""
    ref = Ref.of(item)
    reference = {"apiVersion": item["apiVersion"], "kind": ref.kind, "name": ref.name}
    return reference | ({"namespace": ref.namespace} if ref.namespace != home else {})


def _render(xr: Manifest, key: str, desired: Manifest, observed: Manifest | None) -> dict[str, Any]:
    item, parent = copied(dict(desired)), xr["metadata"]
    metadata = item.setdefault("metadata", {})
    prefix = (metadata.pop("generateName", "") or f"{parent['labels'][COMPOSITE]}-")[:51]
    if observed is not None:
        metadata["name"] = observed["metadata"]["name"]
    metadata.setdefault("name", prefix + _hash(parent["uid"] + key)[:12])
    if "namespace" in parent:
        metadata["namespace"] = parent["namespace"]
    inherited = parent["labels"].keys() & {COMPOSITE, CLAIM_NAME, CLAIM_NAMESPACE}
    metadata.setdefault("labels", {}).update({name: parent["labels"][name] for name in inherited})
    metadata.setdefault("annotations", {})[ann.RESOURCE_KEY] = key
    owner = {"apiVersion": xr["apiVersion"], "kind": xr["kind"], "name": parent["name"]}
    metadata["ownerReferences"] = [owner | {"uid": parent["uid"], "controller": True}]
    return item


def _set_status(xr: dict[str, Any], observed: Mapping[str, Manifest], response: Response) -> None:
    ready = all(
        key in observed and condition_of(observed[key], "Ready").get("status", "True") == "True"
        for key in response.desired
    )
    conditions = [
        {"type": "Synced", "status": str(not response.fatal)},
        {"type": "Ready", "status": str(ready)},
    ]
    if said := response.condition:
        conditions.append({"type": PROTECTED, "status": str(said.protected), "reason": said.reason})
    xr["status"] = {"conditions": conditions}
