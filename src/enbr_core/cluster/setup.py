"""How enbr is set up for an XR, as far as the cluster's objects show it.

    It has a step    The webhook is there    It is judged by
    ---------------  ----------------------  -----------------------------------------------------
    yes              no                      the step's input and the function's deployment
    yes              yes                     the same, and the webhook's scope for shared records
    no               yes                     the webhook's settings: `webhook_only`
    no               no                      nothing: it has an `obstacle`

A step counts only if the XR's revision has it now, and a rebuild would give it the step again.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property

from attrs import define, evolve, field, frozen

from enbr_core.admission.calls import WebhookConfig
from enbr_core.admission.injection import FUNCTION, PipelineStep
from enbr_core.cluster.objects import Machinery
from enbr_core.cluster.pipelines import Platform
from enbr_core.cluster.report import problem
from enbr_core.cluster.tree import Tree
from enbr_core.cluster.webhook import Webhook
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.role import AUTO
from enbr_core.model.snapshot import Composite
from enbr_core.settings.resolve import DEFAULT_STORE, Settings, resolve_settings
from enbr_core.settings.sources import NO_XR, DeploymentSettings
from enbr_core.settings.step_input import Input
from enbr_core.settings.store_url import StoreUrl
from enbr_core.settings.validate import Scope

#: The chart with a sealing key. It demands a cluster id, and which one makes no difference.
_CHART = Webhook(
    deployment=DeploymentSettings({"cluster-id": "default"}).for_webhook(seals=True),
    seen=True,
    injects=True,
)
_OFF = problem(
    Reason.NOT_ENABLED,
    "enbr is not enabled for this XR.",
    "Set enabled: true in the step's input.",
)
_TURNED_OFF = problem(
    Reason.NOT_ENABLED,
    "The webhook is turned off for it.",
    "Remove enable-external-store from its annotations, or from the webhook's settings.",
)


@frozen(kw_only=True)
class Overrides:
    """The command line. What it sets wins over the cluster's own settings."""

    store: StoreUrl
    cluster_id: str | None = None
    scope: Scope | None = None
    control_plane_id: str = ""
    #: Functions that run enbr under another name.
    functions: tuple[str, ...] = ()
    #: Kinds that may be created again, beside those that each step lists.
    recreatable: tuple[str, ...] = ()


@frozen(kw_only=True)
class Setup:
    """One XR's step, deployment and annotations."""

    overrides: Overrides
    given: Input = field(factory=Input)
    deployment: DeploymentSettings = field(factory=DeploymentSettings)
    #: The settings that the function, or else the webhook, itself arrives at.
    own: Settings = field(factory=Settings)
    #: Its pipeline was read, so `obstacle` is certain.
    pipeline_seen: bool = False
    #: All the settings of that deployment were read.
    deployment_seen: bool = False
    #: Its step runs the Go function.
    go_function: bool = False
    #: Why nothing would restore it.
    obstacle: Finding | None = None
    #: The webhook, if that is on for it and uses the records that `own` names.
    webhook: Webhook | None = None
    #: Its revision is still waiting for the injected step.
    step_pending: Finding | None = None
    #: No function acts on it, so all of this is the webhook's.
    webhook_only: bool = False
    _resolved: dict[Hashable, Settings] = field(factory=dict, init=False, eq=False)

    def settings(self, xr: Composite) -> Settings:
        """The settings for a command: enbr on, and no cloud call but to the store."""
        said = frozenset(xr.annotations.items())
        if said not in self._resolved:
            self._resolved[said] = self._resolve(xr)
        return self._resolved[said]

    def _resolve(self, xr: Composite) -> Settings:
        given = evolve(
            self.given,
            enabled=True,
            store=self.overrides.store,
            cluster_id=self.overrides.cluster_id or self.given.cluster_id,
            backup_scope=self.overrides.scope or self.given.backup_scope,
            recreatable=(*self.own.recreatable, *self.overrides.recreatable),
            aws_tags=None,
        )
        deployment = self.deployment.with_roles() if self.has_roles else self.deployment
        # Roles change the defaults. But the records are the same for every control plane, so a
        # command reads them as none.
        settings = resolve_settings(xr, given, deployment)
        seals = self.webhook is not None and self.webhook.seals
        return evolve(
            settings, control_plane_id="", has_webhook=self.webhook is not None, seals=seals
        )

    @property
    def has_roles(self) -> bool:
        return bool(self.own.control_plane_id or self.overrides.control_plane_id)

    @property
    def store(self) -> StoreUrl | None:
        """Its own store. None if it may well come from a setting that was not read."""
        named = self.deployment_seen or self.given.store or self.own.store != DEFAULT_STORE
        return self.own.store if named and self.obstacle is None else None

    def mismatches(self) -> Iterator[Finding]:
        """Say where the function or the webhook looks, if the command line names another place."""
        own, chosen = self.own, self.overrides.cluster_id
        who = "webhook" if self.webhook_only else "function"
        is_id_known = self.deployment_seen or not own.cluster_id_defaulted
        if is_id_known and chosen not in (None, own.cluster_id):
            yield problem(
                Reason.OTHER_CLUSTER_ID,
                f"The {who} uses cluster id {own.cluster_id!r} here, not {chosen!r}.",
                "Give that one with --cluster-id or CLUSTER_ID.",
            )
        if self.store not in (None, self.overrides.store):
            message = f"The {who} uses the store {self.store} here, not {self.overrides.store}."
            yield problem(Reason.OTHER_STORE, message, "Give that one with --store.")


@define(slots=False)
class Setups:
    """Gives each XR its setup. XRs that are set up alike share one, so it is resolved once."""

    platform: Platform
    overrides: Overrides
    #: The cluster has no enbr, and is judged as if the chart were installed.
    assumes_chart: bool = False
    _known: dict[Hashable, Setup] = field(factory=dict, init=False)

    def of(self, tree: Tree) -> Setup:
        parts, said = tree.item.machinery, frozenset(tree.composite.annotations.items())
        alike = (parts and (parts.composition, parts.revision, parts.health.reason), said)
        if alike not in self._known:
            self._known[alike] = self._of(tree.composite, parts)
        return self._known[alike]

    @cached_property
    def webhook(self) -> Webhook | None:
        return _CHART if self.assumes_chart else self.platform.webhook(self.overrides.functions)

    @cached_property
    def with_roles(self) -> "Setups":
        """For a cluster id that is registered, where even a function with no id has roles."""
        return Setups(self.platform, evolve(self.overrides, control_plane_id=AUTO))

    def of_deployments(self) -> list[Setup]:
        """What the function's deployment alone sets, and then what the webhook's does."""
        function = self.platform.own_function(self.overrides.functions)
        deployment, _ = self.platform.deployment(function)
        own = resolve_settings(NO_XR, Input(), deployment)
        found = [Setup(overrides=self.overrides, deployment=deployment, own=own)]
        return [*found, self._of_webhook(NO_XR, self.webhook)] if self.webhook else found

    def of_deployment(self) -> Setup:
        """The first of those that names a cluster id."""
        found = self.of_deployments()
        return next((each for each in found if not each.own.cluster_id_defaulted), found[0])

    def is_enbr(self, step: PipelineStep) -> bool:
        return step.function in self.overrides.functions or self.platform.runs_enbr(step)

    def _of(self, xr: Composite, parts: Machinery | None) -> Setup:
        if self.webhook is None:
            return self._of_function(xr, parts) if parts else self.of_deployment()
        webhook = self._of_webhook(xr, self.webhook)
        if parts is None:
            return webhook
        if self.assumes_chart:
            gets_step = self.platform.injectable.issuperset(self._pipelines(parts))
            return evolve(webhook, webhook_only=not gets_step)

        function = self._of_function(xr, parts)
        # Where the pipeline was not read, only the XR's condition shows that it has the step.
        if function.obstacle or not (function.pipeline_seen or parts.health.reason):
            return evolve(webhook, step_pending=function.step_pending)
        is_elsewhere = function.own.place != webhook.own.place
        if webhook.obstacle or (webhook.deployment_seen and is_elsewhere):
            return function
        given = evolve(function.given, backup_scope=webhook.own.scope)
        return evolve(function, given=given, webhook=self.webhook)

    def _of_webhook(self, xr: Composite, webhook: Webhook) -> Setup:
        own = WebhookConfig(webhook.deployment, (), "").settings(xr)
        return Setup(
            overrides=self.overrides,
            given=Input(backup_scope=own.scope),
            deployment=webhook.deployment,
            own=own,
            pipeline_seen=True,
            deployment_seen=webhook.seen,
            obstacle=None if own.enabled else _TURNED_OFF,
            webhook=webhook if own.enabled else None,
            webhook_only=True,
        )

    def _pipelines(self, parts: Machinery) -> list[tuple[str, str]]:
        """Those that were read of the Composition, which a rebuild uses, and of what runs now."""
        places = (("Composition", parts.composition), ("CompositionRevision", parts.revision))
        return [place for place in places if place in self.platform.pipelines]

    def _of_function(self, xr: Composite, parts: Machinery) -> Setup:
        steps = {place: self._own_step(place) for place in self._pipelines(parts)}
        composition, revision = (
            ("Composition", parts.composition),
            ("CompositionRevision", parts.revision),
        )
        running, pending = steps.get(revision), None
        # Where the registrations were not read, an injected step shows that there is one.
        injects = self.webhook.injects if self.webhook else bool(running and running.injected)
        if injects and self.platform.injectable.issuperset(steps):
            if steps.get(composition) is None:
                steps.pop(composition, None)  # Its next revision gets the step too.
            if revision in steps and running is None:
                pending = _step_pending(parts.revision)

        step = next(filter(None, steps.values()), None)
        given = (step and step.given) or Input()
        deployment, deployment_seen = self.platform.deployment(step.function if step else "")
        if step and step.injected and not deployment_seen:
            given = Input(enabled=True)  # The chart's settings turn it on.
        own = resolve_settings(xr, given, deployment)

        obstacle = next(filter(None, (self._misplaced(*each) for each in steps.items())), None)
        # The condition speaks for settings that were not read.
        if not (obstacle or own.enabled) and parts.health.reason in ("", Reason.NOT_ENABLED):
            obstacle = _OFF
        is_vouched_for = step is None or step.function in self.overrides.functions
        return Setup(
            overrides=self.overrides,
            given=given,
            deployment=deployment,
            own=own,
            pipeline_seen=bool(steps),
            deployment_seen=deployment_seen,
            go_function=bool(step and not is_vouched_for and self.platform.runs_go_function(step)),
            obstacle=obstacle,
            step_pending=pending,
        )

    def _own_step(self, place: tuple[str, str]) -> PipelineStep | None:
        return next(filter(self.is_enbr, reversed(self.platform.pipelines[place])), None)

    def _misplaced(self, place: tuple[str, str], step: PipelineStep | None) -> Finding | None:
        where, steps = " ".join(place), self.platform.pipelines[place]
        if step is None:
            remedy = "Add it as the last step."
            if self.webhook is None:
                remedy = "Install the chart, which adds it. With the function alone, add it last."
            return problem(
                Reason.STEP_MISSING,
                f"{where} has no enbr step.",
                f"{remedy} If another function runs enbr, name it with --function.",
            )
        later = steps[steps.index(step) + 1 :]
        if names := [repr(each.name) for each in later if self.platform.may_add_resources(each)]:
            return problem(
                Reason.STEP_MISSING,
                f"{where} runs enbr before {', '.join(names)}, whose resources get no name back.",
                "Move the enbr step to the end.",
            )
        return None


def _step_pending(revision: str) -> Finding:
    return problem(
        Reason.STEP_PENDING,
        f"Its CompositionRevision {revision} has not got the enbr step yet.",
        f"The webhook adds it once the Function {FUNCTION} is healthy. If it is, read the "
        "webhook's log.",
    )
