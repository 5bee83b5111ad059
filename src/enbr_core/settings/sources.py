"""Where a setting can come from, and which source wins."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from attrs import evolve, frozen

from enbr_core.errors import InputError
from enbr_core.model.annotations import PREFIX
from enbr_core.model.role import AUTO
from enbr_core.model.snapshot import NOTHING, Composite
from enbr_core.settings import validate

_T = TypeVar("_T")

#: Stands for an XR with no annotations.
NO_XR = Composite(api_version="", kind="", name="")
# The settings that the config folder may hold, each with its environment variable.
# `make reference` copies the comments on them into docs/reference.md.
_DEPLOYMENT = {
    #: Turns enbr on. It is off by default, and on under the chart.
    "enable-external-store": "",
    #: The name under which the cluster's records are filed. The default is `default`.
    "cluster-id": "CLUSTER_ID",
    #: The store's URL. It wins over the variables of the next three settings.
    "store": "ENBR_STORE",
    #: With no URL: `awsdynamodb`, which is the default, `k8sconfigmap` or `mock`.
    "store-type": "EXTERNAL_STORE_TYPE",
    #: The default is `external-name-backup`.
    "dynamodb-table": "DYNAMODB_TABLE_NAME",
    #: The default is `us-west-2`.
    "dynamodb-region": "DYNAMODB_REGION",
    #: The default is `crossplane-system`.
    "configmap-namespace": "",
    #: `all` stores every external name. `orphaned` leaves out resources that delete.
    "backup-scope": "BACKUP_SCOPE",
    #: `verify` holds each restored resource until it is Ready. The default is `immediate`.
    "adoption": "",
    #: What wins if a composition states another name than the stored one: `stored`, `composition`
    #: or `stop`.
    "name-conflict": "",
    #: What an XR does if an earlier one took its cloud resources with it: `stop`, which is the
    #: default, `create` or `adopt`.
    "on-recreate": "",
    #: Writes nothing to the store, and stops whatever would be created. It is off by default.
    "restore-only": "RESTORE_ONLY",
    #: Names this running cluster. `auto` is the UID of the namespace `kube-system`.
    "control-plane-id": "CONTROL_PLANE_ID",
    #: No annotation may choose the cluster id or the store, or turn enbr off. The chart sets it.
    "lock-settings": "",
    #: Further kinds that are safe to create again, as `Kind.group`.
    "recreatable": "",
    #: The other namespaces whose records an XR may start from. `none` stands for cluster-scoped
    #: XRs, and `*` for all.
    "allowed-namespaces": "",
    #: Tells the function that the webhook runs too. The chart sets it.
    "webhook": "",
    #: Tells the function and the commands that the webhook seals Secrets. The chart sets it.
    "sealing": "",
    #: The AWS KMS key that seals Secrets, unless the step's input names one.
    "kms-key-id": "",
}
#: Under `lock-settings`, no annotation sets these.
_LOCKED = ("cluster-id", "store-type", "dynamodb-table", "dynamodb-region", "configmap-namespace")
_ALSO_SPELT = {"restore-only": "require-restore", "dynamodb-table": "dynamodb-table-name"}
_DESIRED_FIRST = frozenset(
    {"enable-external-store", "restore-only", "purge-external-store"}
    | {"override-kind", "override-namespace", "observe-only"}
)
ENVIRONMENT = tuple(filter(None, _DEPLOYMENT.values()))


@frozen
class DeploymentSettings:
    """What the function's deployment sets for every XR."""

    #: The config folder's files, by name.
    config: Mapping[str, str] = NOTHING
    environment: Mapping[str, str] = NOTHING
    #: Why the folder could not be read.
    problems: tuple[str, ...] = ()
    #: The UID of kube-system, for the control plane id `auto`, or else why it is not known.
    cluster_uid: str = ""
    cluster_uid_problem: str = ""

    def get(self, name: str) -> str:
        """Return a setting that no XR can change, as it is written."""
        variable = self.environment.get(_DEPLOYMENT[name], "")
        return self.config.get(name, "").strip() or variable.strip()

    def with_roles(self, control_plane_id: str = AUTO) -> "DeploymentSettings":
        """Give it a control plane id, unless it has one."""
        if self.get("control-plane-id"):
            return self
        return evolve(self, config={**self.config, "control-plane-id": control_plane_id})

    def for_webhook(self, *, seals: bool = False) -> "DeploymentSettings":
        """The webhook acts for every tenant, so it always has roles and locked settings."""
        fixed = {"lock-settings": "true", "webhook": "true"} | (
            {"sealing": "true"} if seals else {}
        )
        return evolve(self, config={**self.config, **fixed}).with_roles()

    def __hash__(self) -> int:
        return hash((frozenset(self.config.items()), frozenset(self.environment.items())))


class Sources:
    """Finds each setting in the first source that has it, and collects what is wrong."""

    def __init__(self, xr: Composite, deployment: DeploymentSettings) -> None:
        self.xr, self.deployment = xr, deployment
        self.problems: list[str] = []
        #: The annotations that `lock-settings` has overruled, with their values.
        self.overruled: dict[str, str] = {}
        lock = deployment.get("lock-settings") or "false"
        self.locked = (
            self.parse("Config key lock-settings", lambda: validate.switch(lock)) is not False
        )

    def _may_annotate(self, name: str, spelling: str, value: str) -> bool:
        turns_off = name == "enable-external-store" and value.strip().lower() not in validate.ON
        if self.locked and value.strip() and (name in _LOCKED or turns_off):
            self.overruled[spelling] = value.strip()
            return False
        return True

    def _candidates(self, name: str, *, environment: bool) -> Iterator[tuple[str, str]]:
        sides = [self.xr.annotations, self.xr.desired_annotations]
        spellings = (name, _ALSO_SPELT[name]) if name in _ALSO_SPELT else (name,)
        for side in reversed(sides) if name in _DESIRED_FIRST else sides:
            yield from (
                (f"Annotation {PREFIX}{n}", side[n])
                for n in spellings
                if n in side and self._may_annotate(name, n, side[n])
            )
        if name in _DEPLOYMENT:
            config = self.deployment.config
            yield from ((f"Config key {n}", config[n]) for n in spellings if n in config)
            if environment:
                yield (
                    f"Variable {_DEPLOYMENT[name]}",
                    self.deployment.environment.get(_DEPLOYMENT[name], ""),
                )

    def parse(self, where: str, parse: Callable[[], _T]) -> _T | None:
        try:
            return parse()
        except InputError as error:
            self.problems.append(f"{where}: {error}")
            return None

    def get(
        self, name: str, parse: Callable[[str], _T], given: _T | None = None, *, env: bool = True
    ) -> _T | None:
        if given is not None:
            return given
        candidates = self._candidates(name, environment=env)
        where, value = next(((w, v.strip()) for w, v in candidates if v.strip()), ("", ""))
        return self.parse(where, lambda: parse(value)) if value else None


def unknown_config(deployment: DeploymentSettings) -> Iterator[str]:
    for name in sorted(deployment.config.keys() - _DEPLOYMENT.keys() - set(_ALSO_SPELT.values())):
        yield f"The config folder has no key {name!r}. Its keys are {', '.join(_DEPLOYMENT)}."
