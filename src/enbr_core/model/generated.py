"""Text that a composition has made from what a rebuild changes: an XR's UID and generated name.

Only exact copies are recognised. With a control plane id the stored name wins in a rebuild, so an
external name comes back however it was made, and nothing needs to be recognised at all.
"""

import re
from collections.abc import Collection

from enbr_core.model.snapshot import Composite, Snapshot

#: Compositions shorten a UID to its first group.
_SHORT_UID = 8
#: Kubernetes adds this many characters to a `generateName`, which it cuts to fit.
_SUFFIX, LONGEST_PREFIX = 5, 58
#: The characters that it picks from.
RANDOM_SUFFIX = "[bcdfghjklmnpqrstvwxz2456789]{5}"
#: What Crossplane adds to name a composed resource: a hash, or Kubernetes' random characters.
ADDED = re.compile("[0-9a-f]{12}|" + RANDOM_SUFFIX)


def changing_texts(xr: Composite, *, keeps_name: bool) -> tuple[str, ...]:
    """Return what a rebuild changes about an XR, the longest first.

    A nested XR may have been given its parent's UID. With `keeps_name`, the webhook gives a
    claim's XR its name back.
    """
    uids = [uid for uid in (xr.uid, xr.parent_uid) if uid]
    texts = {form for uid in uids for form in (uid, uid.replace("-", ""), uid[:_SHORT_UID])}
    if not keeps_name:
        texts |= {_generated_name(xr)} - {""}
    return tuple(sorted(texts, key=lambda text: (-len(text), text)))


def _generated_name(xr: Composite) -> str:
    """The name that Crossplane generated for the claim's XR at the top of this one's tree."""
    root = xr.name if xr.claim_top else xr.root
    is_generated = xr.claim_name and root[:-_SUFFIX] == f"{xr.claim_name}-"[:LONGEST_PREFIX]
    return root if is_generated else ""


def lasting_names(snapshot: Snapshot) -> list[str]:
    """The generated names of an XR and its resources. The function restores them as they are."""
    xr, desired = snapshot.composite, snapshot.desired
    observed = snapshot.observed.items()
    names = [item.name for key, item in observed if not (key in desired and desired[key].name)]
    if xr.name != xr.root and ADDED.fullmatch(xr.name.removeprefix(f"{xr.root}-")):
        names.append(xr.name)
    return names


def is_volatile(text: str, changing: Collection[str], kept: Collection[str] = ()) -> bool:
    """Whether `text` holds one of the `changing` texts, other than inside a name that is `kept`."""
    if not any(each in text for each in changing):
        return False
    for name in sorted(filter(None, kept), key=len, reverse=True):
        text = text.replace(name, " ")
    return any(each in text for each in changing)


def is_earlier_form(old: str, new: str, xr: Composite) -> bool:
    """Whether `old` is what an earlier XR gave where this one gives `new`."""
    changing = changing_texts(xr, keeps_name=False)
    if not is_volatile(new, changing):
        return False
    pattern, name = "", _generated_name(xr)
    for part in re.split(f"({'|'.join(map(re.escape, changing))})", new):
        if part not in changing:
            pattern += re.escape(part)
        elif part == name:
            pattern += f"{re.escape(name[:-_SUFFIX])}[a-z0-9]{{{_SUFFIX}}}"
        elif len(part) == _SHORT_UID:
            pattern += f"[0-9a-f]{{{_SHORT_UID}}}"
        else:
            pattern += f".{{{len(part)}}}"
    return re.fullmatch(pattern, old) is not None
