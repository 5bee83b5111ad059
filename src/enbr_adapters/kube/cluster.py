"""Reading a live cluster: one paged listing for each kind, and no request for any one resource."""

from collections.abc import Iterable, Mapping

from attrs import define, field

from enbr_adapters.concurrency import each
from enbr_adapters.kube.client import JSON, METADATA_LIST, KubeClient, resource_path
from enbr_adapters.kube.discovery import ApiResource, Discovery
from enbr_adapters.kube.errors import KubeError, KubeForbiddenError, KubeNotFoundError
from enbr_core.admission.waiting import is_waiting
from enbr_core.cluster.inventory import Inventory
from enbr_core.cluster.pipelines import FUNCTIONS_NAMESPACE, SETTINGS, Platform
from enbr_core.cluster.report import hint, problem
from enbr_core.cluster.tree import Forest
from enbr_core.cluster.webhook import LABELS, MUTATING, VALIDATING
from enbr_core.errors import InputError
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.kinds import is_builtin
from enbr_core.model.manifest import COMPOSITE
from enbr_core.model.provider_configs import depends_on_config
from enbr_core.model.ref import Ref
from enbr_core.model.xrd import XRD_KIND

_DEPLOYMENT = (
    ("apiextensions.crossplane.io", "Composition"),
    ("pkg.crossplane.io", "Function"),
    ("pkg.crossplane.io", "DeploymentRuntimeConfig"),
)
_PROVIDERS = ("pkg.crossplane.io", "Provider")
_PLATFORM = (*_DEPLOYMENT, ("apiextensions.crossplane.io", "CompositionRevision"), _PROVIDERS)
_REGISTRATIONS = "admissionregistration.k8s.io/v1"
_AT_ONCE = 4


@define
class ClusterReader:
    client: KubeClient
    #: The type that each group and kind was listed as.
    types: dict[tuple[str, str], ApiResource] = field(factory=dict)
    _inventory: Inventory = field(factory=Inventory)

    @property
    def gaps(self) -> list[Finding]:
        """What could not be read so far."""
        return self._inventory.gaps

    def path(self, ref: Ref) -> str:
        """The API path of an object whose kind has been listed."""
        return self.types[ref.group, ref.kind].path(ref.namespace, ref.name)

    async def read(self, *, only_xrs: bool = False) -> Forest:
        discovery, platform = Discovery(self.client), self._inventory.platform
        served = {(item.group, item.kind): item for item in await discovery.resources()}
        if XRD_KIND not in served:
            raise InputError("This cluster has no Crossplane. Check the kubeconfig's context.")
        for version, error in discovery.unavailable.items():
            if not is_builtin(version.rpartition("/")[0]):
                self._failed(f"find the kinds of {version}", error, unsafe=True)
        await self._list_definitions(served[XRD_KIND])
        await self._list_all(served[kind] for kind in _PLATFORM if kind in served)
        await self._get_settings()
        await self._find_webhook()
        ours = (t for t in served.values() if {"managed", "composite"} & set(t.categories))
        platform.webhook_objects.groups.update(kind.group for kind in ours)
        await self._list_kinds(discovery, platform.xr_versions)
        if not platform.xr_versions:
            await self._list_all(t for t in served.values() if "composite" in t.categories)
        if only_xrs:
            return self._inventory.forest()
        await self._list_kinds(discovery, self._inventory.contested_claims())
        await self._list_kinds(discovery, self._inventory.wanted_kinds())
        claims = (t for kind, t in served.items() if kind in platform.claim_kinds)
        await each(
            self._list_waiting, [t for t in claims if t not in self.types.values()], _AT_ONCE
        )
        await self._list_all(item for item in served.values() if "managed" in item.categories)
        groups = {kind[0] for kind in self._inventory.kinds() if depends_on_config(*kind)}
        await self._list_all(t for t in served.values() if t.group in groups and _is_config(t))
        return self._inventory.forest()

    async def read_deployment(self) -> Platform:
        """Read only how enbr is deployed, as far as that is there and may be read."""
        discovery, platform = Discovery(self.client), self._inventory.platform
        for group in sorted({group for group, _ in _DEPLOYMENT}):
            served = await discovery.resources(group)
            await self._list_all(item for item in served if (group, item.kind) in _DEPLOYMENT)
        await self._get_settings()
        await self._find_webhook()
        return platform

    async def _find_webhook(self) -> None:
        """A webhook that cannot be seen is not relied on, and that is no failure."""
        query = {"labelSelector": ",".join(f"{name}={value}" for name, value in LABELS.items())}
        found, platform = [], self._inventory.platform
        try:
            for kind in (MUTATING, VALIDATING):
                path = resource_path(_REGISTRATIONS, f"{kind.lower()}s")
                typed = {"apiVersion": _REGISTRATIONS, "kind": kind}
                found += [body | typed async for body in self.client.items(path, query)]
        except KubeError as error:
            remedy = f"If you run it, allow listing {MUTATING}s and {VALIDATING}s."
            message = f"enbr could not look for its webhook. {error}"
            self.gaps.append(hint(Reason.LIMIT, message, remedy))
            return
        for body in found:
            platform.add(body)
        if address := platform.webhook_objects.deployment_address():
            await self._get_webhooks("apps/v1", "Deployment", *address)
            await self._get_webhooks("v1", "ConfigMap", address[0], SETTINGS)

    async def _get_webhooks(self, api_version: str, kind: str, namespace: str, name: str) -> None:
        try:
            path = resource_path(api_version, f"{kind.lower()}s", name, namespace)
            self._inventory.platform.add(await self.client.request("GET", path))
        except KubeError as error:
            message = f"The webhook's {kind} {namespace}/{name} was not read. {error}"
            remedy = "Give its settings with --store, --cluster-id and --control-plane-id."
            self.gaps.append(hint(Reason.LIMIT, message, remedy))

    async def _list_definitions(self, kind: ApiResource) -> None:
        try:
            await self._list(kind)
        except KubeError as error:
            if error.status < 500:  # With no access at all, every other kind would fail too.
                raise
            self._failed(f"list {kind}", error, unsafe=True)

    async def _list_kinds(
        self, discovery: Discovery, versions: Mapping[tuple[str, str], str]
    ) -> None:
        found = []
        for (group, kind), version in versions.items():
            try:
                found.append(await discovery.by_kind(version, kind))
            except KubeError as error:
                self._failed(f"find the kind {kind}.{group}", error, unsafe=not is_builtin(group))
        await self._list_all(filter(None, found))

    async def _list_all(self, types: Iterable[ApiResource]) -> None:
        new = [item for item in types if (item.group, item.kind) not in self.types]
        await each(self._try_list, new, _AT_ONCE)

    async def _try_list(self, kind: ApiResource) -> None:
        # Kubernetes' own kinds stand for nothing in the cloud. A resource that needs its
        # ProviderConfig to be judged, or whose Provider ignores a hold, says so itself.
        unsafe = not (
            _is_builtin(kind) or _is_config(kind) or (kind.group, kind.kind) == _PROVIDERS
        )
        try:
            await self._list(kind)
        except KubeForbiddenError:
            self._denied("list", str(kind), unsafe=unsafe)
        except KubeNotFoundError as error:
            # Its CRD may have been deleted with its objects, or only this version of it.
            if await Discovery(self.client).by_kind(kind.api_version, kind.kind):
                self._failed(f"list {kind}", error, unsafe=unsafe)
        except KubeError as error:
            self._failed(f"list {kind}", error, unsafe=unsafe)

    async def _list(self, kind: ApiResource) -> None:
        self.types[kind.group, kind.kind] = kind
        # Of Secrets and the like, only composed ones are asked for, and only their metadata.
        query, accept = ({"labelSelector": COMPOSITE}, METADATA_LIST)
        if not _is_builtin(kind):
            query, accept = {}, JSON
        async for body in self.client.items(kind.path(), query, accept):
            self._inventory.add(body | {"apiVersion": kind.api_version, "kind": kind.kind})

    async def _list_waiting(self, claims: ApiResource) -> None:
        """An XR stands for its claim, so only the claims that the webhook has paused are kept."""
        typed = {"apiVersion": claims.api_version, "kind": claims.kind}
        try:
            async for body in self.client.items(claims.path(), accept=METADATA_LIST):
                if is_waiting(body):
                    self._inventory.add(body | typed)
        except KubeError as error:
            if self._inventory.platform.webhook_objects.is_registered:
                self._failed(f"list {claims}", error, unsafe=True)

    async def _get_settings(self) -> None:
        if not self._inventory.platform.mounts_settings:
            return
        what = f"the function's ConfigMap {FUNCTIONS_NAMESPACE}/{SETTINGS}"
        try:
            path = resource_path("v1", "configmaps", SETTINGS, FUNCTIONS_NAMESPACE)
            self._inventory.add(await self.client.request("GET", path))
        except KubeForbiddenError:
            self._denied("get", what, unsafe=True)
        except KubeNotFoundError:
            message = f"The ConfigMap {SETTINGS} is not in {FUNCTIONS_NAMESPACE}."
            remedy = "If enbr does not find it, give its settings with --store and --cluster-id."
            self.gaps.append(hint(Reason.LIMIT, message, remedy))
        except KubeError as error:
            self._failed(f"get {what}", error, unsafe=True)

    def _failed(self, action: str, error: KubeError, *, unsafe: bool) -> None:
        message = f"Could not {action}, so the result is incomplete. {error}"
        remedy = "Check that its provider and any conversion webhook are running, and try again."
        self.gaps.append((problem if unsafe else hint)(Reason.NOT_READ, message, remedy))

    def _denied(self, verb: str, what: str, *, unsafe: bool) -> None:
        message = f"You may not {verb} {what}, so the result is incomplete."
        remedy = f"Grant {verb} on it with a Role or ClusterRole."
        self.gaps.append((problem if unsafe else hint)(Reason.NOT_READ, message, remedy))


def _is_config(kind: ApiResource) -> bool:
    return kind.kind.endswith("ProviderConfig")


def _is_builtin(kind: ApiResource) -> bool:
    return is_builtin(kind.group) and "managed" not in kind.categories
