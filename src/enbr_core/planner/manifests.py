"""Between plain manifests and the planner: a snapshot goes in, and edits come out."""

import base64
from collections.abc import Mapping
from typing import Any

from enbr_core.model import annotations as ann
from enbr_core.model.manifest import (
    Manifest,
    dig,
    map_at,
    path_steps,
    read_composite,
    read_resource,
    scalar_text,
)
from enbr_core.model.plan import Edit, held_policies
from enbr_core.model.snapshot import NOTHING, Snapshot
from enbr_core.planner.preserve_keys import preserves
from enbr_core.settings.resolve import Settings


def read_fields(xr: Manifest, settings: Settings) -> dict[str, str]:
    paths = (tag.path for tag in settings.aws_tags or () if tag.path)
    return {path: scalar_text(dig(xr, *path_steps(path))) for path in paths}


def read_snapshot(
    xr: Manifest,
    desired: Mapping[str, Manifest],
    observed: Mapping[str, Manifest],
    settings: Settings,
    connection_keys: Mapping[str, tuple[str, ...]] | None = NOTHING,
) -> Snapshot:
    tags = settings.aws_tags is not None or bool(settings.problems)
    secrets = {key for key, item in desired.items() if preserves(read_resource(item))}
    return Snapshot(
        read_composite(xr),
        {key: read_resource(m, tags=tags, values=key in secrets) for key, m in desired.items()},
        {
            key: read_resource(
                m,
                connection_keys=None if connection_keys is None else connection_keys.get(key, ()),
                tags=tags,
                values=key in secrets,
            )
            for key, m in observed.items()
        },
        read_fields(xr, settings),
    )


def apply_edit(manifest: dict[str, Any], edit: Edit) -> None:
    """Change a desired resource in place."""
    if edit.name:
        _section(manifest, "metadata")["name"] = edit.name
    if edit.resource_version:
        _section(manifest, "metadata")["resourceVersion"] = edit.resource_version
    if edit.annotations:
        _section(manifest, "metadata", "annotations").update(edit.annotations)
    if edit.drop_external_name:
        _section(manifest, "metadata", "annotations").pop(ann.EXTERNAL_NAME, None)
    if edit.observe_only:
        _section(manifest, "spec")["managementPolicies"] = held_policies(saves_id=edit.saves_id)
    if edit.tags:
        _section(manifest, "spec", "forProvider", "tags").update(edit.tags)
    for name, value in edit.values.items():
        _section(manifest, "data")[name] = base64.b64encode(value).decode()
        if name in map_at(manifest, "stringData"):
            del manifest["stringData"][name]


def _section(manifest: dict[str, Any], *path: str) -> dict[str, Any]:
    for step in path:
        if not isinstance(manifest.get(step), dict):
            manifest[step] = {}
        manifest = manifest[step]
    return manifest
