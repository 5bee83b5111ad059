"""What a CompositeResourceDefinition defines."""

from typing import NamedTuple

from enbr_core.model.manifest import Manifest, list_at, map_at, text_at

#: Its group and kind.
XRD_KIND = ("apiextensions.crossplane.io", "CompositeResourceDefinition")


class Xrd(NamedTuple):
    group: str
    kind: str
    #: The referenceable one, which is the one that a function sees. Empty if it has none.
    api_version: str
    #: Empty if it offers no claim.
    claim_kind: str


def read_xrd(xrd: Manifest) -> Xrd:
    spec = map_at(xrd, "spec")
    group = text_at(spec, "group")
    versions = (each for each in list_at(spec, "versions") if map_at(each).get("referenceable"))
    version = text_at(next(versions, None), "name")
    return Xrd(
        group,
        text_at(spec, "names", "kind"),
        f"{group}/{version}" if version else "",
        text_at(spec, "claimNames", "kind"),
    )


def is_namespaced(xrd: Manifest) -> bool:
    """Whether an XRD's XRs have a namespace. That is the default since Crossplane 2."""
    default = "Namespaced" if text_at(xrd, "apiVersion").endswith("/v2") else "LegacyCluster"
    return (text_at(xrd, "spec", "scope") or default) == "Namespaced"
