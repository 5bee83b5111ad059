"""Crossplane's own objects: XRDs, pipelines, and the deployment of the functions in them."""

from collections.abc import Mapping
from itertools import pairwise

from attrs import define, field, frozen

from enbr_core.admission.injection import COMPOSITION, FUNCTION, PipelineStep, steps_in, takes_step
from enbr_core.cluster.provider_configs import ProviderConfigs
from enbr_core.cluster.providers import Providers
from enbr_core.cluster.secrets import Secrets
from enbr_core.cluster.webhook import MUTATING, VALIDATING, Webhook, WebhookObjects
from enbr_core.model.annotations import RESOURCE_KEY
from enbr_core.model.manifest import Manifest, condition_of, list_at, map_at, text_at
from enbr_core.model.role import AUTO
from enbr_core.model.xrd import read_xrd
from enbr_core.settings.sources import ENVIRONMENT, DeploymentSettings

#: The ConfigMap that the function and the webhook mount as their config folder.
SETTINGS = "enbr-settings"
#: Where Crossplane runs its functions, unless it was installed elsewhere.
FUNCTIONS_NAMESPACE = "crossplane-system"
#: Well-known functions that add no resource, and so may run after enbr.
_ADD_NOTHING = (
    "function-auto-ready",
    "function-cel-filter",
    "function-environment-configs",
    "function-extra-resources",
    "function-sequencer",
    "function-status-transformer",
    "function-tag-manager",
)
_WEBHOOKS_KINDS = (MUTATING, VALIDATING, "Deployment")


@frozen
class _Runtime:
    """What a DeploymentRuntimeConfig gives the function in it."""

    environment: Mapping[str, str]
    mounts_settings: bool
    #: No setting can come from a place that enbr does not read.
    is_whole: bool


@define
class Platform:
    """What was read of them. Anything may be absent."""

    #: The referenceable apiVersion of each XR group and kind.
    xr_versions: dict[tuple[str, str], str] = field(factory=dict)
    #: The group and kind of each type of claim.
    claim_kinds: set[tuple[str, str]] = field(factory=set)
    #: By kind (Composition or CompositionRevision) and name.
    pipelines: dict[tuple[str, str], tuple[PipelineStep, ...]] = field(factory=dict)
    #: Those of them that are pipelines, and have not opted out of the injected step.
    injectable: set[tuple[str, str]] = field(factory=set)
    #: The number and name of each Composition's latest revision.
    latest_revisions: dict[str, tuple[int, str]] = field(factory=dict)
    #: By the name of a revision.
    composition_of: dict[str, str] = field(factory=dict)
    provider_configs: ProviderConfigs = field(factory=ProviderConfigs)
    providers: Providers = field(factory=Providers)
    secrets: Secrets = field(factory=Secrets)
    webhook_objects: WebhookObjects = field(factory=WebhookObjects)
    #: By the name of a Function.
    _packages: dict[str, str] = field(factory=dict)
    _runtime_names: dict[str, str] = field(factory=dict)
    _runtimes: dict[str, _Runtime] = field(factory=dict)
    #: The data of `SETTINGS`, by namespace.
    _settings: dict[str, dict[str, str]] = field(factory=dict)

    def add(self, body: Manifest) -> bool:
        """Take note of an object, and return whether it is only one of Crossplane's own."""
        name, spec = text_at(body, "metadata", "name"), map_at(body, "spec")
        match text_at(body, "apiVersion").partition("/")[0], text_at(body, "kind"):
            case "apiextensions.crossplane.io", "CompositeResourceDefinition":
                self._add_definition(body)
            case "apiextensions.crossplane.io", "Composition" | "CompositionRevision" as kind:
                self._add_pipeline(kind, name, body)
            case "pkg.crossplane.io", "Function":
                self._packages[name] = text_at(spec, "package")
                self._runtime_names[name] = text_at(spec, "runtimeConfigRef", "name") or "default"
                if name == FUNCTION and condition_of(body, "Healthy").get("status") == "False":
                    self.webhook_objects.function_down = True
            case "pkg.crossplane.io", "DeploymentRuntimeConfig":
                pod = map_at(spec, "deploymentTemplate", "spec", "template", "spec")
                self._runtimes[name] = _read_runtime(pod)
                self.providers.add_runtime(name, pod)
            case "pkg.crossplane.io", "Provider":
                self.providers.add(name, spec)
            case _, "ProviderConfig" | "ClusterProviderConfig":
                self.provider_configs.add(body)
            case "admissionregistration.k8s.io" | "apps", kind if kind in _WEBHOOKS_KINDS:
                self.webhook_objects.add(body)
                return False
            case "v1", "ConfigMap" if name == SETTINGS:
                data = {str(key): str(value) for key, value in map_at(body, "data").items()}
                self._settings[text_at(body, "metadata", "namespace")] = data
                return False
            case _:
                return False
        # It may also be a composed resource. Every revision has an owner, and is not one.
        is_owned = list_at(body, "metadata", "ownerReferences") and "Revision" not in body["kind"]
        return not (is_owned or text_at(body, "metadata", "annotations", RESOURCE_KEY))

    def _add_definition(self, body: Manifest) -> None:
        xrd = read_xrd(body)
        if xrd.claim_kind:
            self.claim_kinds.add((xrd.group, xrd.claim_kind))
        if xrd.api_version:
            self.xr_versions[xrd.group, xrd.kind] = xrd.api_version

    def _add_pipeline(self, kind: str, name: str, body: Manifest) -> None:
        self.pipelines[kind, name] = steps_in(body)
        if takes_step(body):
            self.injectable.add((kind, name))
        if kind == "Composition":
            return
        composition = self.composition_of[name] = text_at(body, "metadata", "labels", COMPOSITION)
        if isinstance(number := map_at(body, "spec").get("revision"), int):
            latest = self.latest_revisions.get(composition, (number, name))
            self.latest_revisions[composition] = max(latest, (number, name))

    def runs_enbr(self, step: PipelineStep) -> bool:
        return step.runs_enbr(self._packages.get(step.function, ""))

    def runs_go_function(self, step: PipelineStep) -> bool:
        return step.runs_go_function(self._packages.get(step.function, ""))

    def may_add_resources(self, step: PipelineStep) -> bool:
        names = (step.function, self._packages.get(step.function, ""))
        return not any(known in name for known in _ADD_NOTHING for name in names)

    def own_function(self, named: tuple[str, ...]) -> str:
        """The Function that runs enbr, for what has no pipeline to say so. Empty if none does."""
        used = {s.function for steps in self.pipelines.values() for s in steps if s.marked}
        steps = (PipelineStep("", name, None, name in (*used, *named)) for name in self._packages)
        ours = [step for step in steps if self.runs_enbr(step)]
        ours.sort(key=lambda step: (self.runs_go_function(step), step.function))
        return ours[0].function if ours else ""

    @property
    def mounts_settings(self) -> bool:
        return any(runtime.mounts_settings for runtime in self._runtimes.values())

    def deployment(self, function: str) -> tuple[DeploymentSettings, bool]:
        """The settings that a function's deployment gives all XRs, and whether all were seen."""
        runtime = self._runtimes.get(self._runtime_names.get(function, ""))
        if runtime is None:
            return DeploymentSettings(), False
        if not runtime.mounts_settings:
            return DeploymentSettings({}, runtime.environment), runtime.is_whole
        config = self._settings.get(FUNCTIONS_NAMESPACE, next(iter(self._settings.values()), None))
        is_seen = runtime.is_whole and config is not None
        return DeploymentSettings(config or {}, runtime.environment), is_seen

    def webhook(self, named: tuple[str, ...] = ()) -> Webhook | None:
        """What `SETTINGS` does not show of the webhook is taken to be as for the function."""
        if not self.webhook_objects.is_registered:
            return None
        deployment, _ = self.deployment(self.own_function(named))
        if (config := self._webhooks_settings()) is None:
            return self.webhook_objects.webhook(deployment, seen=False)
        deployment = DeploymentSettings(config, deployment.environment)
        # An earlier chart gives the webhook its store only as an argument.
        return self.webhook_objects.webhook(deployment, seen=bool(deployment.get("store")))

    def _webhooks_settings(self) -> dict[str, str] | None:
        address = self.webhook_objects.deployment_address()
        return self._settings.get(address[0]) if address else None

    def control_plane_id(self, named: tuple[str, ...]) -> str:
        """The id that the function or else the webhook is seen to have, which may be `auto`."""
        given = self.deployment(self.own_function(named))[0].get("control-plane-id")
        if not given and (config := self._webhooks_settings()) is not None:
            given = DeploymentSettings(config).for_webhook().get("control-plane-id")
        return AUTO if given.lower() == AUTO else given


def _read_runtime(pod: Manifest) -> _Runtime:
    containers = list_at(pod, "containers")
    container = next((c for c in containers if text_at(c, "name") == "package-runtime"), None)
    variables = [v for v in list_at(container, "env") if text_at(v, "name") in ENVIRONMENT]
    environment = {text_at(each, "name"): text_at(each, "value") for each in variables}
    is_referred = list_at(container, "envFrom") or any(map_at(v, "valueFrom") for v in variables)
    mounted = {text_at(volume, "configMap", "name") for volume in list_at(pod, "volumes")}

    # Of the function's flags, only this one is a setting. The kubelet fills in a $(NAME).
    words = [part for word in list_at(container, "args") for part in text_at(word).split("=", 1)]
    if plane := dict(pairwise(words)).get("--control-plane-id"):
        environment["CONTROL_PLANE_ID"] = "" if "$(" in plane else plane
        is_referred = is_referred or "$(" in plane

    if "--config-dir" in words and SETTINGS not in mounted:
        # That folder is not read, and what it holds would win over the environment.
        return _Runtime({}, mounts_settings=False, is_whole=False)
    return _Runtime(environment, SETTINGS in mounted, is_whole=not is_referred)
