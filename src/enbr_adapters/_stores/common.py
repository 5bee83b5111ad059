"""What every store says and does alike."""

import secrets

from enbr_core._errors import ConflictError, RecordTooLargeError


def new_revision() -> str:
    """Return a random token. A counter would repeat after a delete, and let a stale write in."""
    return secrets.token_hex(12)


def conflict(key: str) -> ConflictError:
    """Return the error for a write whose condition failed."""
    return ConflictError(f"The record {key!r} changed since it was read. Try again.")


def check_size(key: str, size: int, limit: int, store: str) -> None:
    """Refuse a record of `size` bytes that `store` cannot hold."""
    if size > limit:
        raise RecordTooLargeError(
            f"The record {key!r} takes {size:,} bytes, and {store} holds {limit:,} a record. "
            "Split the composition into nested XRs, or use an object store."
        )
