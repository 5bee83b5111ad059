"""The pure core. Its public names are those that a store needs: the port, records and errors."""

from enbr_core._errors import ConflictError, EnbrError, InputError, StoreError
from enbr_core._ports import Page, Store, Stored
from enbr_core._record import Entry, Record

__all__ = [
    "ConflictError",
    "EnbrError",
    "Entry",
    "InputError",
    "Page",
    "Record",
    "Store",
    "StoreError",
    "Stored",
]
