"""Builders of hooks and of the types that they select."""


def crd(group, kind, plural, *, versions=("v1",), scope="Namespaced", categories=()):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "categories": list(categories)},
            "versions": [
                {"name": name, "served": True, "storage": name == versions[0], "schema": schema}
                for name in versions
            ],
        },
    }


def hook(*ops, **fields):
    """A label hook on ConfigMaps. An op given as text is its list of edits."""
    fields = {"name": "h", "type": "label", "selectResource": "configmaps", **fields}
    edits = f"{fields['type']}s"
    return {**fields, "ops": [{edits: op} if isinstance(op, str) else op for op in ops]}


def undoable(name, labels, inverse, **fields):
    """An op and its inverse."""
    op = {"name": name, "labels": labels, "inverseOp": f"undo-{name}", **fields}
    return [op, {"name": f"undo-{name}", "labels": inverse}]
