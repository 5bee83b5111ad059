"""What `enbr adopt` prints for people to paste: a draft in YAML, and Terraform's `removed` blocks.

Names come from users' files. Each is quoted for its language, or kept to one line of a comment.
"""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

import yaml

from enbr_adapters.cli.printing import one_line
from enbr_core.model.wording import listed
from enbr_core.record_edits.suggest import Guess, Match, Suggestion
from enbr_core.record_edits.terraform_state import State
from enbr_core.settings.step_input import API_VERSION

_HEAD = (
    "# This is a draft. Check every guess: an ID that exists, but is the wrong one, is adopted.",
    "# For many kinds the external name is not Terraform's id. Set `attribute` for those.",
    "# If Git holds a claim, make that the target, with its XR's kind in compositeKind.",
)

#: OpenTofu before 1.10 refuses the lifecycle block, and Terraform would destroy without it.
_NEEDS = (
    "# These need Terraform 1.7 or OpenTofu 1.10. Never leave `destroy = false` out. With an older",
    "# version, use no removed block: run `tofu state rm ADDRESS` for each, before any apply.",
)


def removed_lines(state: State, addresses: Iterable[str]) -> Iterator[str]:
    """Yield the HCL that lets Terraform forget these instances, and destroy nothing."""
    whole, partly = state.to_forget(addresses)
    yield from _NEEDS if whole else ()
    for resource in whole:
        yield from ("removed {", f"  from = {resource}", "  lifecycle {", "    destroy = false")
        yield from ("  }", "}")
    for resource, instances in partly.items():
        yield f"# Only some instances of {resource} are adopted, and a removed block cannot"
        yield "# name one instance. Take these out of the configuration and, before any apply, run:"
        yield from (f"#   {shlex.join(['terraform', 'state', 'rm', each])}" for each in instances)


def draft_lines(suggestions: Sequence[Suggestion]) -> Iterator[str]:
    """Yield an Adoptions file in which each guess is marked, and each doubt is commented out."""
    yield from _HEAD
    for suggestion in suggestions:
        yield from ("---", f"apiVersion: {API_VERSION}", "kind: Adoptions")
        yield from (_pair("target", suggestion.target), "resources:")
        for guess in suggestion.guesses:
            yield from (f"  {one_line(line)}" for line in _guess_lines(guess))


def _guess_lines(guess: Guess) -> Iterator[str]:
    typed = {"apiVersion": guess.api_version, "kind": guess.kind}
    if match := guess.match:
        chosen = {} if match.attribute == "id" else {"attribute": match.attribute}
        yield f"# GUESS: {_evidence(match)}"
        yield _pair(guess.resource, {"terraform": match.address} | chosen | typed)
    elif guess.may_be_xr:
        yield "# If this is a nested XR, render it too, and put its draft's resources in here."
        yield f"# {_pair(guess.resource, {**typed, 'resources': {}})}"
    else:
        yield "# NO GUESS. Unless you give it an ID, it is created anew."
        yield from [f"# It may be one of: {listed(guess.candidates)}"] if guess.candidates else ()
        yield f"# {_pair(guess.resource, {'terraform': ''} | typed)}"


def _evidence(match: Match) -> str:
    said = ["Its type fits."]
    said += [f"These agree: {listed(match.agreeing)}."] if match.agreeing else ["No field agrees."]
    said += [f"These DIFFER: {listed(match.differing)}."] if match.differing else []
    return " ".join([*said, *(["It is TAINTED."] if match.tainted else [])])


def _pair(key: str, value: Mapping[str, object]) -> str:
    return f"{_scalar(key)}: {_flow(value)}"


def _flow(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name}: {_flow(each)}" for name, each in value.items()) + "}"
    return _scalar(str(value))


def _scalar(text: str) -> str:
    # Only double quotes can keep any text on one line.
    style = None if text.isprintable() and text.isascii() else '"'
    listing = yaml.safe_dump([text], default_flow_style=True, default_style=style, width=2**30)
    return listing.strip()[1:-1]
