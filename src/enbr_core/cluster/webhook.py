"""The admission webhook, as its registrations and its Deployment show it."""

from collections.abc import Iterator

from attrs import define, field, frozen

from enbr_core.cluster.report import hint, problem
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.manifest import Manifest, list_at, map_at, text_at
from enbr_core.settings import validate
from enbr_core.settings.sources import DeploymentSettings

LABELS = {"app.kubernetes.io/name": "enbr", "app.kubernetes.io/component": "webhook"}
MUTATING, VALIDATING = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"
#: AKS adds these to every registration, to spare its own namespaces.
_SYSTEM_LABELS = ("control-plane", "kubernetes.azure.com/managedby")
#: What each of these webhooks prevents.
_MUST_FAIL_CLOSED = {
    "create": "a resource be created without its name",
    "inject": "a revision be created without the step",
    "gate": "a provider create a second cloud resource",
    "waiting": "an update unpause an object that has not been checked",
    "guard": "an update drop an external name or lift a hold",
    "references": "an update cut a claim off from its XR, or an XR from its resources",
    "ownership": "a hold take the management policies away from Git",
}

_DOWN = problem(
    Reason.WEBHOOK_DOWN,
    "The webhook has no available replica, so it stores, restores, holds and releases nothing.",
    "Look at its pods and their log.",
)
_FUNCTION_DOWN = problem(
    Reason.FUNCTION_DOWN,
    "The Function enbr is not healthy, so every XR that has its step waits, as would a rebuild.",
    "Run `kubectl describe function enbr`, and look at its pods.",
)

_ABRIDGED = hint(
    Reason.LIMIT,
    "The dump only outlines the webhook's registrations, so they are taken to be the chart's.",
)
#: A namespace and a name.
Address = tuple[str, str]


@frozen(kw_only=True)
class Webhook:
    """A webhook that is registered."""

    deployment: DeploymentSettings
    #: All of its settings were read.
    seen: bool
    #: It adds the step to CompositionRevisions.
    injects: bool
    #: When its mutating registration was created. Empty if that is not known.
    registered: str = ""
    #: Why it cannot be relied on.
    faults: tuple[Finding, ...] = ()
    #: The Secret with its sealing keys, if its Deployment was read and mounts one.
    sealing_secret: Address | None = None

    @property
    def seals(self) -> bool:
        return self.deployment.get("sealing").lower() in validate.ON

    @property
    def down(self) -> bool:
        return _DOWN in self.faults


@define
class WebhookObjects:
    """What was read of them. Anything may be absent."""

    #: The API groups of the cluster's managed resources, XRs and claims.
    groups: set[str] = field(factory=set)
    #: The Function that the injected step calls is seen not to be healthy.
    function_down: bool = False
    #: Each registered webhook, by the first word of its name.
    _hooks: dict[str, Manifest] = field(factory=dict)
    _registered: str = ""
    #: The registrations come from no API server and have no rule, so somebody has shortened them.
    _is_abridged: bool = True
    _sealing_secret: Address | None = None
    #: Whether each Deployment is seen to have no available replica.
    _is_down: dict[Address | None, bool] = field(factory=dict)

    def add(self, body: Manifest) -> None:
        """Take note of a registration or a Deployment, if it is the webhook's."""
        metadata = map_at(body, "metadata")
        if any(text_at(metadata, "labels", name) != value for name, value in LABELS.items()):
            return
        for hook in list_at(body, "webhooks"):
            name = text_at(hook, "name").removesuffix(".enbr.fn.crossplane.io")
            self._hooks[name] = map_at(hook)
            if metadata.get("resourceVersion") or metadata.get("uid") or list_at(hook, "rules"):
                self._is_abridged = False
            if name == "create":
                self._registered = text_at(metadata, "creationTimestamp")
        for volume in list_at(body, "spec", "template", "spec", "volumes"):
            if text_at(volume, "name") == "sealing-keys":
                name = text_at(volume, "secret", "secretName")
                self._sealing_secret = (text_at(metadata, "namespace"), name)
        if body["kind"] == "Deployment" and "status" in body:
            address = (text_at(metadata, "namespace"), text_at(metadata, "name"))
            self._is_down[address] = not map_at(body, "status").get("availableReplicas")

    @property
    def is_registered(self) -> bool:
        return "create" in self._hooks

    def deployment_address(self) -> Address | None:
        """The Deployment has the name of its Service. A registration by URL has neither."""
        service = map_at(self._hooks, "create", "clientConfig", "service")
        return (text_at(service, "namespace"), text_at(service, "name")) if service else None

    def webhook(self, deployment: DeploymentSettings, *, seen: bool) -> Webhook:
        return Webhook(
            deployment=deployment.for_webhook(),
            seen=seen,
            injects="inject" in self._hooks,
            registered=self._registered,
            faults=(_ABRIDGED,) if self._is_abridged else tuple(self._faults()),
            sealing_secret=self._sealing_secret,
        )

    def _faults(self) -> Iterator[Finding]:
        for name, harm in _MUST_FAIL_CLOSED.items():
            if name not in self._hooks and name != "inject":  # The chart can leave that one out.
                yield _altered(f"lacks {name!r}, and so lets {harm}")
            elif self._fails_open(name):
                yield _altered(f"lets {harm} while the webhook is down, since {name!r} fails open")
        if any(map(_has_selector, self._hooks.values())):
            yield _altered("has a selector, so some resources may never reach the webhook")
        if groups := self._groups_left_out():
            yield problem(
                Reason.WEBHOOK_INCOMPLETE,
                f"The webhook's rules leave out {', '.join(sorted(groups))}. After a rebuild, a "
                "resource of such a group would be created without the webhook seeing it.",
                "Add each of these API groups to the chart's webhook.apiGroups.",
            )
        if "gate" in self._hooks and "backup" not in self._hooks:
            yield _altered("lacks 'backup', so only a sweep stores a new ID")
        if "inject" in self._hooks and self.function_down:
            yield _FUNCTION_DOWN
        if self._is_down.get(self.deployment_address()):
            yield _DOWN

    def _fails_open(self, name: str) -> bool:
        return text_at(self._hooks, name, "failurePolicy") not in ("", "Fail")

    def _groups_left_out(self) -> set[str]:
        missing: set[str] = set()
        for name in self._hooks.keys() - {"inject"}:  # That one is only for revisions.
            rules = list_at(self._hooks[name], "rules")
            covered = {text_at(group) for rule in rules for group in list_at(rule, "apiGroups")}
            if "*" not in covered:
                missing |= self.groups - covered
        return missing


def _altered(effect: str) -> Finding:
    message = f"The webhook's registration {effect}."
    remedy = f"Register it as the chart does. A dump must include its {VALIDATING} too."
    return problem(Reason.WEBHOOK_INCOMPLETE, message, remedy)


def _has_selector(hook: Manifest) -> bool:
    selectors = [map_at(hook, name) for name in ("namespaceSelector", "objectSelector")]
    terms = (term for each in selectors for term in list_at(each, "matchExpressions"))
    return any(map_at(each, "matchLabels") for each in selectors) or not all(map(_spares, terms))


def _spares(term: object) -> bool:
    """Whether a selector's term only leaves out the cluster's own namespaces."""
    values = [text_at(value) for value in list_at(term, "values")]
    own = bool(values) and all(value.startswith("kube-") for value in values)
    excludes = text_at(term, "operator") in ("NotIn", "DoesNotExist")
    return excludes and (own or text_at(term, "key") in _SYSTEM_LABELS)
