"""Settings for one XR, from the input, its annotations, the config folder and the environment."""

from functools import lru_cache

from attrs import evolve, frozen

from enbr_core.model import annotations as ann
from enbr_core.model.key import Key, parse_key
from enbr_core.model.kinds import FoundBy, found_by, is_listed
from enbr_core.model.role import AUTO
from enbr_core.model.snapshot import Composite, Resource
from enbr_core.model.wording import words_in
from enbr_core.settings import validate
from enbr_core.settings.sources import NO_XR, DeploymentSettings, Sources, unknown_config
from enbr_core.settings.step_input import Input, TagFilter
from enbr_core.settings.store_url import StoreUrl, parse_store_url
from enbr_core.settings.validate import Adoption, NameConflict, OnRecreate, Scope, StoreType

_MAY_NAME_ITSELF = (FoundBy.REMOTE_NAME, FoundBy.STATUS)
DEFAULT_STORE = StoreUrl("dynamodb", "external-name-backup", region="us-west-2")


@frozen(kw_only=True, cache_hash=True)
class Settings:
    """Everything that the planner is told."""

    enabled: bool = False
    cluster_id: str = "default"
    #: Nobody chose the cluster id, so another cluster may well have the same one.
    cluster_id_defaulted: bool = False
    store: StoreUrl = DEFAULT_STORE
    scope: Scope = Scope.ORPHANED
    adoption: Adoption = Adoption.IMMEDIATE
    name_conflict: NameConflict = NameConflict.COMPOSITION
    #: Nobody chose `name_conflict`, and with roles enbr can tell a rebuild from a mistake.
    stored_wins_rebuild: bool = False
    restore_only: bool = False
    #: The deployment is in restore-only mode, although this XR may have lifted it for itself.
    recovering: bool = False
    observe_only: bool = False
    on_recreate: OnRecreate = OnRecreate.STOP
    #: Empty if there are no roles. It is still `auto` if the cluster's UID is not known.
    control_plane_id: str = ""
    control_plane_problem: str = ""
    #: The annotations for the XRs that this one composes, as pairs of name and value.
    handed_down: tuple[tuple[str, str], ...] = ()
    #: The annotations that `lock-settings` has overruled.
    overruled: tuple[str, ...] = ()
    #: As written, since only an exact value purges.
    purge: str = ""
    override_kind: str = ""
    override_namespace: str = ""
    restore_from: Key | None = None
    previous_key: Key | None = None
    allowed_namespaces: tuple[str, ...] | None = None
    #: The kinds that the user vouches for, beside those that `kinds` knows to be harmless.
    recreatable: tuple[str, ...] = ()
    #: The codes that the XR's `accept` annotation lists.
    accepted: frozenset[str] = frozenset()
    #: The webhook runs too, so a claim's XR gets its name back in a rebuild.
    has_webhook: bool = False
    #: None while tags are off.
    aws_tags: tuple[TagFilter, ...] | None = None
    kms_key_id: str = ""
    #: The webhook seals the Secrets that managed resources own.
    seals: bool = False
    #: What is wrong with the settings. With any, the store is not used.
    problems: tuple[str, ...] = ()
    #: No problem puts the store, the cluster id or the control plane id in doubt.
    located: bool = True

    @property
    def place(self) -> tuple[StoreUrl, str]:
        """Where the records are."""
        return self.store, self.cluster_id

    @property
    def purging(self) -> bool:
        blocked = self.restore_only or self.recovering
        return self.enabled and self.purge in validate.ON and not blocked

    @property
    def names_source(self) -> bool:
        """Whether the user has said which record to restore from."""
        return bool(self.restore_from or self.override_kind or self.override_namespace)

    @property
    def rebuild_keeps_stored_name(self) -> bool:
        """Whether a rebuilt cluster would adopt a stored name in place of the composition's."""
        return self.stored_wins_rebuild or self.name_conflict is NameConflict.STORED

    def stored_name_wins(self, *, rebuild: bool) -> bool:
        """Whether a stored name beats another one that the composition states."""
        return self.name_conflict is NameConflict.STORED or (rebuild and self.stored_wins_rebuild)

    def found_by(self, resource: Resource) -> FoundBy:
        """How a resource is found again. `NOTHING` means that it may simply be created anew."""
        return _found_by(resource.api_version, resource.kind, resource.managed, self.recreatable)

    def is_found_by_spec(self, resource: Resource) -> bool:
        """Whether its spec alone names what it stands for, as an Object's manifest does."""
        return resource.extras.found_by_spec and self.found_by(resource) in _MAY_NAME_ITSELF

    def is_recreatable(self, resource: Resource) -> bool:
        return self.found_by(resource) is FoundBy.NOTHING


@lru_cache(maxsize=1024)
def _found_by(api_version: str, kind: str, managed: bool, recreatable: tuple[str, ...]) -> FoundBy:
    group = api_version.rpartition("/")[0]
    listed = is_listed(group, kind, recreatable)
    return FoundBy.NOTHING if listed else found_by(group, kind, managed=managed)


def resolve_settings(xr: Composite, given: Input, deployment: DeploymentSettings) -> Settings:
    """Combine all sources. This never raises: what is wrong goes into `problems`."""
    sides = (frozenset(side.items()) for side in (xr.annotations, xr.desired_annotations))
    return _resolve(given, deployment, *sides)


@lru_cache(maxsize=128)
def _resolve(
    given: Input, deployment: DeploymentSettings, *sides: frozenset[tuple[str, str]]
) -> Settings:
    """Only an XR's annotations count, and most XRs have the same ones."""
    observed, desired = (dict(sorted(side)) for side in sides)
    sources = Sources(evolve(NO_XR, annotations=observed, desired_annotations=desired), deployment)
    get = sources.get
    enabled = get("enable-external-store", validate.switch, given.enabled) or False
    observe_only = get("observe-only", validate.switch) or False
    # An XR that is plainly off is not held up by settings that it does not use.
    shared = (*given.problems, *deployment.problems, *unknown_config(deployment))
    always = (*shared, *sources.problems)
    sources.problems.clear()
    cluster_id = get("cluster-id", validate.text, given.cluster_id)
    store, control_plane_id = _store(sources, given.store), _control_plane_id(sources)
    located = not (shared or sources.problems)
    # Without roles enbr cannot tell whose resources a record holds, and does as the Go function.
    has_roles = bool(control_plane_id) and store.scheme != "none"
    scope = get("backup-scope", validate.choice(Scope), given.backup_scope)
    conflict = get("name-conflict", validate.choice(NameConflict), given.name_conflict)
    settings = Settings(
        enabled=enabled,
        located=located,
        cluster_id=cluster_id or "default",
        cluster_id_defaulted=cluster_id is None,
        store=store,
        scope=scope or (Scope.ALL if has_roles else Scope.ORPHANED),
        adoption=get("adoption", validate.choice(Adoption), given.adoption) or Adoption.IMMEDIATE,
        restore_only=get("restore-only", validate.switch, given.restore_only) or False,
        recovering=_recovering(deployment),
        name_conflict=conflict or (NameConflict.STOP if has_roles else NameConflict.COMPOSITION),
        stored_wins_rebuild=has_roles and conflict is None,
        observe_only=observe_only,
        on_recreate=get("on-recreate", validate.choice(OnRecreate), given.on_recreate)
        or OnRecreate.STOP,
        control_plane_id=control_plane_id,
        control_plane_problem=deployment.cluster_uid_problem,
        purge=get("purge-external-store", str) or "",
        override_kind=get("override-kind", validate.segment) or "",
        override_namespace=get("override-namespace", validate.segment) or "",
        restore_from=get("restore-from", parse_key),
        previous_key=get("previous-key", parse_key),
        allowed_namespaces=_allowed_namespaces(given, sources),
        recreatable=_listed(given.recreatable, deployment, "recreatable") or (),
        accepted=words_in(" ".join(side.get("accept", "") for side in (observed, desired))),
        has_webhook=deployment.get("webhook").lower() in validate.ON,
        aws_tags=given.aws_tags,
        kms_key_id=given.sealing or deployment.get("kms-key-id"),
        seals=deployment.get("sealing").lower() in validate.ON,
    )
    if settings.store.scheme == "none" and settings.aws_tags is None:
        sources.problems.append("The store 'none' protects nothing without awsTags. Enable them.")
    if settings.store.scheme == "none" and settings.restore_from:
        sources.problems.append("restore-from needs a store to read from. Set one, or remove it.")
    problems = (*always, *sources.problems) if enabled else always
    return evolve(
        settings,
        control_plane_id="" if settings.store.scheme == "none" else settings.control_plane_id,
        handed_down=tuple(_handed_down(sources.xr, settings).items()),
        overruled=tuple(_overruled(sources, settings)),
        problems=problems,
    )


def _listed(
    given: tuple[str, ...] | None, deployment: DeploymentSettings, name: str
) -> tuple[str, ...] | None:
    """A list that no XR can set: the input's, or else the words of a config key."""
    words = tuple(sorted(words_in(deployment.get(name))))
    return words or None if given is None else given


def _allowed_namespaces(given: Input, sources: Sources) -> tuple[str, ...] | None:
    """None lets a tenant read a cluster-scoped namesake's record. A lock or `[]` forbids that."""
    listed = _listed(given.allowed_namespaces, sources.deployment, "allowed-namespaces")
    strict = sources.locked or sources.deployment.get("allowed-namespaces")
    return () if listed is None and strict else listed


def _control_plane_id(sources: Sources) -> str:
    deployment = sources.deployment
    if not (given := deployment.get("control-plane-id")):
        return ""
    if given.lower() == AUTO:
        return deployment.cluster_uid or AUTO
    return sources.parse("Setting control-plane-id", lambda: validate.text(given)) or AUTO


def _handed_down(xr: Composite, settings: Settings) -> dict[str, str]:
    handed = {ann.OBSERVE_ONLY: "true"} if settings.observe_only else {}
    if settings.accepted:
        handed[ann.ACCEPT] = ",".join(sorted(settings.accepted))
    if settings.enabled and settings.restore_only:
        handed[ann.RESTORE_ONLY] = "true"
    if settings.enabled and settings.control_plane_id:
        if settings.names_source:
            handed[ann.ON_RECREATE] = OnRecreate.ADOPT.value
        elif ann.ON_RECREATE.removeprefix(ann.PREFIX) in xr.annotations:
            handed[ann.ON_RECREATE] = settings.on_recreate.value
    return handed


def _overruled(sources: Sources, settings: Settings) -> list[str]:
    """Name the ignored annotations, but for those that ask for what applies anyway."""
    store = settings.store
    kind = StoreType.__members__.get(store.scheme.upper())
    same = (
        settings.cluster_id,
        store.name,
        store.region,
        kind,
        *(() if settings.enabled else validate.OFF),
    )
    return sorted(name for name, value in sources.overruled.items() if value not in same)


def _recovering(deployment: DeploymentSettings) -> bool:
    sources = Sources(NO_XR, deployment)
    # A value that cannot be read may have meant "on".
    return bool(sources.get("restore-only", validate.switch) or sources.problems)


def _store(sources: Sources, url: StoreUrl | None) -> StoreUrl:
    """Resolve the store. The deployment's URL ranks with the environment, part by part."""
    if url is not None:
        if url.scheme == "dynamodb" and not url.region:
            return _dynamodb(sources, url, url.name)
        return url
    kind = sources.get("store-type", validate.choice(StoreType), env=False)
    if text := sources.deployment.get("store"):
        where = (
            "Config key store" if "store" in sources.deployment.config else "Variable ENBR_STORE"
        )
        url = sources.parse(where, lambda: parse_store_url(text))
    if kind is None and url is None and not sources.problems:
        kind = sources.get("store-type", validate.choice(StoreType))
    scheme = kind.name.lower() if kind else url.scheme if url else "dynamodb"
    base = url if url and url.scheme == scheme else None
    if scheme == "dynamodb":
        return _dynamodb(sources, base)
    if scheme == "configmap":
        named = sources.get("configmap-namespace", lambda name: StoreUrl(scheme, name))
        return named or base or StoreUrl(scheme, "crossplane-system")
    return base or StoreUrl(scheme)


def _dynamodb(sources: Sources, base: StoreUrl | None, table: str | None = None) -> StoreUrl:
    table = sources.get(
        "dynamodb-table", lambda name: StoreUrl("dynamodb", name).name, table, env=base is None
    )
    region = sources.get(
        "dynamodb-region",
        lambda name: evolve(DEFAULT_STORE, region=name).region,
        env=base is None or not base.region,
    )
    base = base or DEFAULT_STORE
    return StoreUrl("dynamodb", table or base.name, "", region or base.region or "us-west-2")
