"""Builders of hooks."""


def hook(*ops, **fields):
    """A label hook on ConfigMaps. An op given as text is its list of edits."""
    fields = {"name": "h", "type": "label", "selectResource": "configmaps", **fields}
    edits = f"{fields['type']}s"
    return {**fields, "ops": [{edits: op} if isinstance(op, str) else op for op in ops]}


def undoable(name, labels, inverse, **fields):
    """An op and its inverse."""
    op = {"name": name, "labels": labels, "inverseOp": f"undo-{name}", **fields}
    return [op, {"name": f"undo-{name}", "labels": inverse}]
