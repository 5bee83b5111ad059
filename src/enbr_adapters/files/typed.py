"""Turning a parsed document into attrs classes, with an error that names the place and the cause.

cattrs would take 5 for "5", and a string for a list of letters. These converters coerce nothing.
"""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.cols import list_structure_factory, mapping_structure_factory
from cattrs.gen import make_dict_structure_fn, override

from enbr_adapters.files.model import Document
from enbr_core.errors import InputError
from enbr_core.model.manifest import camel_case
from enbr_core.model.wording import shortened
from enbr_core.settings.step_input import API_VERSION

NAME = r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?"
KIND = r"[A-Z][A-Za-z0-9]*"
NAMESPACE = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
GROUP_VERSION = rf"{NAME}/[a-z][a-z0-9]*"

_MISSING = "is missing or empty. Fill it in."
_TYPE_NAMES = {
    str: "text. Put it in quotes",
    bool: "true or false, without quotes",
    list: "a list",
    dict: "a mapping. Check its indentation",
}
_T = TypeVar("_T")
_Hook = Callable[[Any, Any], Any]


class BadValueError(ValueError):
    """The message completes a sentence that starts with the value's place in the document."""


@attrs.frozen
class Form:
    """In `Annotated[str, Form(...)]`: one line of text that a person wrote."""

    pattern: str = ".*"
    example: str = ""
    may_be_empty: bool = False

    def read(self, value: object) -> str:
        """Return the text without the spaces that copying leaves around it."""
        text = "" if value is None else _exactly(value, str).strip()
        if not text and not self.may_be_empty:
            raise BadValueError(_MISSING)
        if not text.isprintable():
            raise BadValueError(
                f"holds a line break or an invisible character: {_shown(text)}. Type it again."
            )
        if text and not re.fullmatch(self.pattern, text):
            raise BadValueError(
                f"is {_shown(text)}, which is not valid. Write it as in the manifest, such as "
                f"{self.example}."
            )
        return text


Line = Annotated[str, Form()]


def line_of(value: str, place: str) -> str:
    """Check a single value, such as a flag's, as a `Line` of a document is checked."""
    try:
        return Form().read(value)
    except BadValueError as error:
        raise InputError(f"{place} {error}") from None


def read_own(document: Document, kind: str, shape: type[_T]) -> _T:
    """Read one of enbr's own kinds of document. A misspelt field is never passed over."""
    body = dict(document.body)
    body.pop("metadata", None)
    try:
        if (body.pop("apiVersion", None), body.pop("kind", None)) != (API_VERSION, kind):
            raise InputError(f"Expected a document with apiVersion {API_VERSION} and kind {kind}.")
        return _structure(own_converter, body, shape, kind)
    except InputError as error:
        raise InputError(f"{document.where}: {error}") from None


def read_foreign(body: object, shape: type[_T], name: str) -> _T:
    """Read another program's JSON. Unknown fields are passed over, and no value is ever quoted."""
    return _structure(_foreign_converter, body, shape, name)


def _structure(converter: cattrs.Converter, body: object, shape: type[_T], name: str) -> _T:
    try:
        return converter.structure(body, shape)
    except (cattrs.BaseValidationError, BadValueError) as error:
        path, cause = _first_fault(error, converter)
        raise InputError(f"{'.'.join(path) or name} {cause}") from None


def _first_fault(error: BaseException, converter: cattrs.Converter) -> tuple[list[str], str]:
    """cattrs gathers every fault in a tree of errors. Follow that to one, and word it."""
    path = []
    while isinstance(error, cattrs.ClassValidationError | cattrs.IterableValidationError):
        placed, general = error.group_exceptions()
        if general:  # A misspelt field comes first, since it explains why another is missing.
            error = general[0]
            continue
        error, note = placed[0]
        if isinstance(note, cattrs.IterableValidationNote):
            path.append(shortened(str(note.index), 200))
        else:
            path.append(camel_case(note.name) if converter is own_converter else note.name)
    if isinstance(error, cattrs.ForbiddenExtraKeysError):
        unknown = min(error.extra_fields)
        known = [camel_case(field.name) for field in attrs.fields(error.cl)]
        close = get_close_matches(unknown[:200], known, 1)
        advice = f"Did you mean {close[0]}?" if close else f"Use {', '.join(known)}."
        return path, f"has no field {_shown(unknown)}. {advice}"
    if isinstance(error, KeyError):
        return path, _MISSING if converter is own_converter else "is missing."
    return path, str(error) if isinstance(error, BadValueError) else "cannot be read."


def _shown(text: str) -> str:
    return repr(shortened(text, 200))


def _exactly(value: object, wanted: type[_T]) -> _T:
    if not isinstance(value, wanted):
        raise BadValueError(f"must be {_TYPE_NAMES[wanted]}.")
    return value


def _converter(*, own: bool) -> cattrs.Converter:
    converter = cattrs.Converter(forbid_extra_keys=own)

    def for_class(shape: type) -> _Hook:
        names: dict[str, Any] = {}
        if own:
            names = {
                each.name: override(rename=camel_case(each.name)) for each in attrs.fields(shape)
            }
        hook: _Hook = make_dict_structure_fn(shape, converter, **names)
        if own:
            return lambda value, _: hook(_exactly(value, dict), shape)
        return lambda value, _: hook(_without_nulls(_exactly(value, dict)), shape)

    def for_mapping(shape: Any) -> _Hook:
        hook = mapping_structure_factory(shape, converter)
        # In YAML, a field with nothing under it is null.
        return lambda value, _: hook({} if value is None else _exactly(value, dict), shape)

    def for_list(shape: Any) -> _Hook:
        hook = list_structure_factory(shape, converter)
        return lambda value, _: hook(_exactly(value, list), shape)

    def for_form(shape: Any) -> _Hook:
        return lambda value, _: get_args(shape)[1].read(value)

    converter.register_structure_hook(str, _exactly)
    converter.register_structure_hook(bool, _exactly)
    converter.register_structure_hook_factory(attrs.has, for_class)
    converter.register_structure_hook_factory(_is_a(dict), for_mapping)
    converter.register_structure_hook_factory(_is_a(list), for_list)
    converter.register_structure_hook_factory(_is_a(Annotated), for_form)
    return converter


def _is_a(origin: object) -> Callable[[Any], bool]:
    return lambda shape: get_origin(shape) is origin


def _without_nulls(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


own_converter, _foreign_converter = _converter(own=True), _converter(own=False)
