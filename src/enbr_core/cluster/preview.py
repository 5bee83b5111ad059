"""What a provider would change when a hold ends: `spec.forProvider` beside `status.atProvider`.

This is a forecast from the object alone. A provider may ignore a field or spell it another way, and
enbr cannot tell what it does with a field that the spec leaves out. Tags are the known exception:
most providers remove those that the spec lacks.

Any text in a spec may be a secret, so a value is kept only where its field is known to be plain.
"""

import json
import re
from collections.abc import Iterator, Mapping

from attrs import field, frozen

from enbr_core.model.manifest import Manifest, dig, map_at, scalar_text, text_at

_ABSENT, _HIDDEN = "(none)", "(not printed)"
_TAG_FIELDS = ("tags", "labels", "userLabels")
#: The cloud or the provider sets these by itself.
_OWN_TAG = re.compile(r"aws:|goog-|crossplane-(kind|name|providerconfig|external-name)")
#: These only tell the provider where to find a value. A Secret's value does reach the cloud.
_NOT_IN_CLOUD = re.compile(r"((?<!Secret)Refs?|Selector|^tagsAll)$")
_PLAIN_TEXT = re.compile(r"(type|class|version|size|tier|sku|zone|cidr\w*|engine|tenancy)$", re.I)
_FREE_FORM = re.compile(
    r"secret|pass|token|key|credential|data|value|env|var|param|config|setting|manifest|header"
    r"|body|tags|labels|annotations",
    re.I,
)
_PLAIN_VALUE = re.compile(r"[\w.:/-]{1,64}")
_MAX_DEPTH, _MAX_ITEMS = 32, 100


@frozen
class Difference:
    """One field. Each side is its value in JSON, or a remark in parentheses."""

    field: str
    spec: str
    cloud: str

    def __str__(self) -> str:
        return f"{self.field}: {self.cloud} in the cloud, {self.spec} in the spec"


@frozen
class Preview:
    """What is known of one held resource."""

    differences: tuple[Difference, ...]
    #: The fields of the spec that the status does not show.
    unseen: tuple[str, ...]
    #: The spec's tags, to compare with Terraform's.
    tags: Mapping[str, str] = field(repr=False)

    def lines(self) -> Iterator[str]:
        yield from (f"Differs in {each}." for each in self.differences)
        if self.unseen:
            yield f"Its provider shows too little to compare: {', '.join(self.unseen)}."


def read_preview(body: Manifest) -> Preview:
    spec = map_at(body, "spec", "forProvider")
    found = list(_compare(spec, map_at(body, "status", "atProvider"), "", _MAX_DEPTH))
    return Preview(
        tuple(each for each in found if isinstance(each, Difference)),
        # Few providers repeat the region, and it only says where to look.
        tuple(each for each in found if isinstance(each, str) and each != "region"),
        {name: value for at in _TAG_FIELDS for name, value in (_tags(spec.get(at)) or {}).items()},
    )


def _compare(spec: object, cloud: object, path: str, depth: int) -> Iterator[Difference | str]:
    """Yield each difference, and the path of each field that cannot be compared."""
    if spec in (None, "", [], {}) and not cloud:
        return  # A status leaves out what is empty.
    if cloud is None or not depth:
        yield path
    elif isinstance(spec, Mapping) and isinstance(cloud, Mapping):
        yield from _compare_fields(spec, cloud, path, depth - 1)
    elif isinstance(spec, list) and isinstance(cloud, list):
        yield from _compare_items(spec, cloud, path, depth - 1)
    elif _meaning(spec) != _meaning(cloud):
        yield _difference(path, spec, cloud)


def _compare_fields(
    spec: Manifest, cloud: Manifest, path: str, depth: int
) -> Iterator[Difference | str]:
    for name in sorted({*spec, *_TAG_FIELDS}, key=str):
        below, wanted, found = _step(path, name), spec.get(name), cloud.get(name)
        wanted_tags, found_tags = _tags(wanted), _tags(found)
        if name in _TAG_FIELDS and found is not None and None not in (wanted_tags, found_tags):
            yield from _compare_tags(wanted_tags or {}, found_tags or {}, below)
        elif wanted is not None and not _NOT_IN_CLOUD.search(str(name)):
            yield from _compare(wanted, found, below, depth)


def _compare_tags(spec: Manifest, cloud: Manifest, path: str) -> Iterator[Difference]:
    for name in sorted({*spec, *cloud}):
        if spec.get(name) != cloud.get(name):
            yield _difference(_step(path, name), spec.get(name), cloud.get(name))


def _compare_items(
    spec: list[object], cloud: list[object], path: str, depth: int
) -> Iterator[Difference | str]:
    """Many lists are sets, which the cloud returns in any order."""
    wanted, spare = dict(enumerate(spec)), list(cloud)
    for index, item in enumerate(spec):
        if item in spare[:_MAX_ITEMS]:
            spare.remove(wanted.pop(index))
    for index, item in wanted.items():
        below = f"{path}[{index}]"
        # Each item stands for the one that it is most like.
        tries = [list(_compare(item, found, below, depth)) for found in spare[:_MAX_ITEMS]]
        if not tries:
            yield _difference(below, item, None)
            continue
        best = min(tries, key=lambda said: sum(isinstance(each, Difference) for each in said))
        del spare[tries.index(best)]
        yield from best
    yield from (_difference(f"{path}[]", None, found) for found in spare)


def _tags(value: object) -> dict[str, str] | None:
    """Read a map, or a list of keys and values. None if it is neither."""
    if isinstance(value, list) and all(text_at(each, "key") for each in value):
        value = {each["key"]: dig(each, "value") for each in value}
    if value is not None and not isinstance(value, Mapping):
        return None
    tags = {str(name): scalar_text(each) for name, each in map_at(value).items()}
    return {name: each for name, each in tags.items() if not _OWN_TAG.match(name)}


def _meaning(value: object) -> object:
    """The cloud reformats a policy document, and may spell a number as text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _step(path: str, name: object) -> str:
    is_plain = isinstance(name, str) and name.isidentifier()
    return f"{path}.{name}".lstrip(".") if is_plain else f"{path}[{json.dumps(str(name))}]"


def _difference(path: str, spec: object, cloud: object) -> Difference:
    return Difference(path, _shown(path, spec), _shown(path, cloud))


def _shown(path: str, value: object) -> str:
    if value is None:
        return _ABSENT
    if isinstance(value, str):
        is_plain = bool(_PLAIN_TEXT.search(path) and _PLAIN_VALUE.fullmatch(value))
    else:
        is_plain = isinstance(value, int | float)
    is_safe = isinstance(value, bool) or (is_plain and not _FREE_FORM.search(path))
    return json.dumps(value) if is_safe else _HIDDEN
