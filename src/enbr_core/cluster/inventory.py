"""Collecting a cluster's objects, of which files may hold several copies."""

from collections import Counter
from collections.abc import Iterator, Mapping

from attrs import define, evolve, field

from enbr_core.admission.calls import KindInfo, WebhookConfig
from enbr_core.admission.owned_resource import as_standalone
from enbr_core.cluster.join import claim_of, join
from enbr_core.cluster.objects import ClusterObject, read_object
from enbr_core.cluster.pipelines import Platform
from enbr_core.cluster.report import problem
from enbr_core.cluster.tree import Forest
from enbr_core.errors import InputError
from enbr_core.model import annotations as ann
from enbr_core.model.finding import Finding, Reason
from enbr_core.model.kinds import is_builtin
from enbr_core.model.manifest import Manifest, map_at, scalar_text, text_at
from enbr_core.model.ref import Ref
from enbr_core.model.snapshot import NOTHING, Composite
from enbr_core.model.timestamps import seconds
from enbr_core.settings.sources import DeploymentSettings


@define
class Inventory:
    """Takes objects one at a time and in any order, and keeps none of them whole."""

    platform: Platform = field(factory=Platform)
    #: What could not be read.
    gaps: list[Finding] = field(factory=list)
    #: The XR that each claim is bound to.
    _bound: dict[Ref, Ref] = field(factory=dict)
    _items: dict[tuple[Ref, Ref | None, str], ClusterObject] = field(factory=dict)
    #: The UID, resourceVersion and creation stamp of the newest copy of each object.
    _copies: dict[Ref, tuple[str, int, str]] = field(factory=dict)
    #: The settings that the webhook takes from a standalone resource's annotations.
    _own_settings: dict[Ref, Mapping[str, str]] = field(factory=dict)

    def add(self, body: Manifest) -> None:
        ref, metadata = Ref.of(body), map_at(body, "metadata")
        ours = not is_builtin(ref.group) or text_at(metadata, "annotations", ann.RESOURCE_KEY)
        if (ours or ref.kind == "ConfigMap") and not self._is_newest(ref, metadata):
            return
        self.platform.secrets.add(body)
        if self.platform.add(body) or not ref.kind:
            return
        item = read_object(body, ref)
        if item.machinery or item.resource.provided:
            self.platform.webhook_objects.groups.add(ref.group)
        if item.machinery:
            xr = Ref.of(map_at(body, "spec", "resourceRef"))
            if ref.namespace and xr.name and xr.group == ref.group and not xr.namespace:
                self._bound[ref] = xr
        elif item.resource.provided and not item.key:
            self._own_settings[ref] = _own_settings(body)
        if item.key or item.resource.provided or item.machinery:
            # A rendering leaves names to be generated.
            place = (item.ref, None, "") if ref.name else (item.ref, item.owner, item.key)
            self._items[place] = item

    def _is_newest(self, ref: Ref, metadata: Manifest) -> bool:
        uid, text = text_at(metadata, "uid"), scalar_text(metadata.get("resourceVersion"))
        version = int(text) if text.isdecimal() and len(text) < 40 else 0
        created = text_at(metadata, "annotations", ann.CREATE_SUCCEEDED)
        if ref.name and ref in self._copies:
            old_uid, old_version, old_created = self._copies[ref]
            if uid and old_uid not in ("", uid):
                raise _two_clusters(ref, old_uid, uid)
            if version and old_version:
                older = version < old_version
            else:  # Some exports strip the version. A copy from Git has neither.
                older = (seconds(created), version) < (seconds(old_created), old_version)
            if older:
                return False
            uid = uid or old_uid
        self._copies[ref] = (uid, version, created)
        return True

    def wanted_kinds(self) -> dict[tuple[str, str], str]:
        """The apiVersion of each group and kind that some XR lists as its own."""
        return {
            (ref.group, ref.kind): version
            for item in self._items.values()
            if item.machinery
            for ref, version in item.machinery.children.items()
        }

    def contested_claims(self) -> dict[tuple[str, str], str]:
        """As `wanted_kinds`, for the claims that several XRs say they belong to."""
        return {claim[:2]: f"{claim.group}/v1" for claim, xrs in self._claims().items() if xrs > 1}

    def kinds(self) -> set[tuple[str, str]]:
        return {item.ref[:2] for item in self._items.values()}

    def forest(self) -> Forest:
        items, claims = list(self._items.values()), self._claims()
        roots, strays = join(items, self.platform)
        generated = {item.ref for item in items if item.has_generate_name and not item.key}
        has_webhook = self.platform.webhook_objects.is_registered
        for root in roots:
            xr = root.composite
            if xr.claim_top and (doubt := self._doubt(xr, claims)):
                for tree in root.walk():
                    tree.doubt = doubt
            if (in_git := claim_of(xr) if xr.claim_name else root.item.ref) in generated:
                root.generated = in_git
            if has_webhook and (said := self._own_settings.get(root.item.ref)):
                root.composite = evolve(xr, annotations=said)
        gaps = [*self.gaps, *self._claims_without_xr(claims)]
        waiting = sorted(filter(_is_waiting_claim, items), key=lambda item: item.ref)
        return Forest(roots, strays, self.platform, gaps, waiting)

    def _claims(self) -> Counter[Ref]:
        """How many XRs say that they belong to each claim."""
        xrs = (item.machinery.composite for item in self._items.values() if item.machinery)
        return Counter(claim_of(xr) for xr in xrs if xr.claim_top)

    def _doubt(self, xr: Composite, claims: Counter[Ref]) -> Finding | None:
        """A claim says which XR is its own. An XR may go on naming a claim that has left it."""
        claim = claim_of(xr)
        bound = self._bound.get(claim)
        if bound and bound.name != xr.name:
            return problem(
                Reason.ABANDONED_XR,
                f"Its claim, {claim}, is bound to {bound}. A rebuild would not bring this XR back, "
                "so its names are not stored.",
                "If its cloud resources are still needed, give it a claim of its own. If not, "
                "delete it.",
            )
        if not bound and claims[claim] > 1:
            return problem(
                Reason.AMBIGUOUS_RECORDS,
                f"Several XRs say that they belong to the claim {claim}, so none is stored.",
                "Include the claim, which names the one in use, or allow listing it.",
            )
        return None

    def _claims_without_xr(self, claims: Counter[Ref]) -> Iterator[Finding]:
        present = {item.ref for item in self._items.values() if not _is_waiting_claim(item)}
        for claim in sorted(present):
            if xr := self._bound.get(claim):
                lacks_xr = xr not in present
            else:
                lacks_xr = claim[:2] in self.platform.claim_kinds and claim not in claims
            if lacks_xr:
                yield problem(
                    Reason.NOT_READ,
                    f"{xr or 'The XR'} of the claim {claim} was not among the objects read.",
                    "Include that XR and its resources. XRs of claims are in no namespace.",
                )


def _is_waiting_claim(item: ClusterObject) -> bool:
    """Any other object that waits is a managed resource, or has an XR above it."""
    return bool(item.waiting and item.machinery) and not (item.key or item.owner)


def _own_settings(body: Manifest) -> Mapping[str, str]:
    if not any(
        str(name).startswith(ann.PREFIX) for name in map_at(body, "metadata", "annotations")
    ):
        return NOTHING
    kind = KindInfo("", namespaced=False, categories=())
    config = WebhookConfig(DeploymentSettings(), (), "")
    return as_standalone(body, kind, config).xr.annotations or NOTHING


def _two_clusters(ref: Ref, one: str, other: str) -> InputError:
    return InputError(
        f"{ref} was read twice, with the UIDs {one} and {other}. So these objects come from two "
        "clusters, or from before and after it was re-created. Give the files of one cluster, "
        "taken at one time."
    )
