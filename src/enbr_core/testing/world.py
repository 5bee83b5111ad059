"""A simulated cluster that checks enbr: it tracks each backup, and who owns each cloud resource."""

from collections.abc import Mapping

from enbr_core.model import annotations as ann
from enbr_core.model.finding import Severity
from enbr_core.model.key import identify
from enbr_core.model.manifest import Manifest, map_at, read_composite, text_at
from enbr_core.model.record import NO_ENTRY, Entry
from enbr_core.model.ref import Ref
from enbr_core.settings.resolve import Settings
from enbr_core.settings.sources import DeploymentSettings
from enbr_core.settings.step_input import Input
from enbr_core.testing import invariants
from enbr_core.testing.simulator.api import Api
from enbr_core.testing.simulator.cluster import Cluster
from enbr_core.testing.simulator.crossplane import children
from enbr_core.testing.simulator.function import Clock, Replica
from enbr_core.testing.simulator.pipeline import Composition, Request, Response
from enbr_core.testing.simulator.provider import Action, external_name
from enbr_core.testing.simulator.store import SimStore
from enbr_core.testing.simulator.upjet import UpjetProvider

#: A root XR or claim, then a resource key for each level below it.
Path = tuple[str, ...]
_DEPLOYMENT = DeploymentSettings({"enable-external-store": "true", "cluster-id": "simulated"})


class World(Cluster):
    """Two replicas of enbr on one store. A broken invariant raises `AssertionError`."""

    def __init__(
        self,
        compositions: Mapping[str, Composition],
        given: Input,
        *,
        beside: "World | None" = None,
        api: Api | None = None,
        upjet: bool = False,
    ) -> None:
        """A world `beside` another is a second control plane on the same cloud and store."""
        self.clock: Clock = beside.clock if beside else Clock()
        cloud = beside.cloud if beside else None
        super().__init__(
            compositions, self._watched, api=api, cloud=cloud, clock=self.clock, upjet=upjet
        )
        self.store: SimStore = beside.store if beside else SimStore(self.cloud)
        #: The first one answers.
        self.replicas = [Replica(self.store, self.clock, given, _DEPLOYMENT) for _ in range(2)]
        #: The cloud resource that a rebuild must adopt, as kind and ID.
        self.backed_up: dict[Path, tuple[str, str]] = beside.backed_up if beside else {}
        self._owners: dict[tuple[str, str], Path] = beside._owners if beside else {}
        #: What was found in the cloud, and has neither been created nor imported.
        self._borrowed: set[tuple[str, str]] = beside._borrowed if beside else set()
        self._latest: tuple[Request, Mapping[str, Manifest]] | None = None
        self.provider.watcher = self._provided

    def reconcile(self, ref: Ref, *, stale: bool = False) -> Response | None:
        """A name in use stays, unless Crossplane has applied what was no longer true."""
        before = {} if stale or ref.kind not in self.compositions else self._names_below(ref)
        response = super().reconcile(ref, stale=stale)
        if before:
            lost = [c for c, name in self._names_below(ref).items() if before.get(c) and not name]
            assert not lost, f"{lost} lost the external name that was in use."
        return response

    def configure(self, **config: str) -> None:
        """Change files of the config folder, as in `control_plane_id="blue"`."""
        files = {name.replace("_", "-"): value for name, value in config.items()}
        for replica in self.replicas:
            replica.deployment = DeploymentSettings({**replica.deployment.config, **files})

    def lend(self, kind: str, name: str) -> None:
        """Put another team's resource in the cloud. Only an import lets Crossplane change it."""
        self.cloud.tags[kind, name] = {"team": "other"}
        self._borrowed.add((kind, name))

    def race(self) -> None:
        """Have the second replica answer the request that the first is in the middle of."""
        if latest := self._latest:
            self._latest = None
            self.replicas[1](*latest)

    def check_fixed_point(self) -> None:
        """Once nothing changes, a settled XR makes no store call and reports no change."""
        self.store.faults.clear()
        writes = self.store.writes
        self.settle()
        if self.store.writes != writes:  # A record that has moved is read once more.
            self.settle()
        for ref in self.api.refs():
            self._refresh_role(ref)
            calls, response = self.store.calls, self.reconcile(ref)
            if response and not response.fatal:
                assert self.store.calls == calls, f"{ref} is settled, and called the store."
                said = [r for r in response.results if r.severity is Severity.NORMAL]
                assert not said, f"{ref} is settled, and said {said}."

    def _refresh_role(self, ref: Ref) -> None:
        """A replica reads its role by the clock, however many XRs it has."""
        if ref.kind in self.compositions and (xr := self.api.get(ref)):
            self.replicas[0].refresh_role(self.settings_for(xr))

    def entry_of(self, item: Manifest) -> Entry:
        """What the store holds for a composed resource, under its XR's present key."""
        parent = self.parent_of(item) or {}
        place = (self.settings_for(parent).cluster_id, str(identify(read_composite(parent)).key))
        stored = self.store.records.get(place)
        key = text_at(item, "metadata", "annotations", ann.RESOURCE_KEY)
        live = stored.record.entries if stored and not stored.record.superseded_by else {}
        return live.get(key, NO_ENTRY)

    def settings_for(self, xr: Manifest) -> Settings:
        return self.replicas[0].settings_for(xr)

    def parent_of(self, item: Manifest) -> Manifest | None:
        owner = map_at(item, "metadata", "ownerReferences", "0")
        if not owner:
            return None
        # Only a namespaced XR has the namespace of what it composes.
        here = Ref.of(owner)._replace(namespace=Ref.of(item).namespace)
        return self.api.get(here) or self.api.get(Ref.of(owner))

    def path_of(self, item: Manifest) -> Path:
        if parent := self.parent_of(item):
            return (*self.path_of(parent), invariants.first_key(item))
        root = Ref.of(map_at(item, "spec", "claimRef") or item)
        return (f"{root.kind} {root.namespace}/{root.name}",)

    def _watched(self, request: Request, desired: Mapping[str, Manifest]) -> Response:
        settings, before = self.settings_for(request.xr), dict(self.store.records)
        self._latest = (request, desired)
        response = self.replicas[0](request, desired)
        for item in (item for item in desired.values() if not invariants.only_observes(item)):
            self._borrowed.discard((item["kind"], external_name(item)))
        invariants.check_response(request, desired, response)
        invariants.check_writes(before, self.store.records, request, desired, settings)
        self._release(request, desired, settings)
        self._note_backups(request)
        return response

    def _release(self, request: Request, desired: Mapping[str, Manifest], given: Settings) -> None:
        """Stop expecting what the user has given up."""
        here = self.path_of(request.xr)
        given_up = [here] if given.purging else []
        for key, item in {**request.observed, **desired}.items():
            seen = request.observed.get(key)
            off = not given.enabled and not (seen and external_name(seen))
            if off or (seen and given.scope == "orphaned" and invariants.says_deletes(item)):
                given_up.append((*here, invariants.first_key(item) or key))
        for path in [p for p in self.backed_up if any(p[: len(up)] == up for up in given_up)]:
            del self.backed_up[path]

    def _note_backups(self, request: Request) -> None:
        item = request.xr
        while parent := self.parent_of(item):
            if self.entry_of(item).resource_name != item["metadata"]["name"]:
                return
            item = parent
        for item in request.observed.values():
            found = (item["kind"], external_name(item))
            if found in self._borrowed:
                self.backed_up.pop(self.path_of(item), None)
            elif self.cloud.exists(*found) and self.entry_of(item).external_name == found[1]:
                self.backed_up[self.path_of(item)] = found

    def _provided(self, item: Manifest, name: str, action: Action) -> None:
        path, found = self.path_of(item), (item["kind"], name)
        if found in self._borrowed and action is not Action.OBSERVE:
            # upjet goes on with an ID that it has read, with enbr or without.
            is_remembered = isinstance(self.provider, UpjetProvider)
            is_unavoidable = is_remembered and not invariants.is_sent_by_enbr(item)
            assert is_unavoidable, (
                f"{path} changed or deleted {found}, which Crossplane only observed."
            )
        if action is Action.DELETE or found in self._borrowed:
            return
        if action is Action.CREATE:
            self._owners[found] = path
            known = self.backed_up.get(path, found)
            assert known == found or not self.cloud.exists(*known), f"{path} duplicates {known}."
        owner = self._owners.setdefault(found, path)
        assert owner == path, f"{path} adopted {found}, which belongs to {owner}."

    def _names_below(self, ref: Ref) -> dict[Ref, str]:
        found = {child: self.api.get(child) for child in children(self.api.get(ref) or {})}
        live = {child: item for child, item in found.items() if item}
        return {
            child: external_name(item)
            for child, item in live.items()
            if (item["kind"], external_name(item)) not in self._borrowed
        }
