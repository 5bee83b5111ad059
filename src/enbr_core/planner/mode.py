"""What enbr may do for an XR. The settings and this control plane's role decide it, here alone.

The first row that applies is the mode:

    mode          applies when                          restores  writes  creates  holds
    ------------  ------------------------------------  --------  ------  -------  -----
    OFF           enbr is off, or a setting is wrong    no        no      (1)      (2)
    UNREGISTERED  no control plane is active            no        no      no       (2)
    STANDBY       another cluster is the active one     yes       no      no       all
    RESTORE_ONLY  restore-only is on                    yes       no      no       some
    PURGE         purge-external-store is on            no        (3)     yes      none
    ACTIVE        otherwise                             yes       yes     yes      some

1. Only if it is plainly off. A wrong setting stops the pipeline.
2. A standby's holds stay, so that turning enbr off does not get an XR past them.
3. It removes the XR's records.

In every mode, a name that is in use stays: see `keep_in_use`.
"""

from enum import Enum

from enbr_core.model.role import Role
from enbr_core.settings.resolve import Settings


class Mode(Enum):
    OFF = "off"
    UNREGISTERED = "unregistered"
    STANDBY = "standby"
    RESTORE_ONLY = "restore-only"
    PURGE = "purge"
    ACTIVE = "active"

    @property
    def restores(self) -> bool:
        """Whether the XR's record is read, and its names are put back."""
        return self in (Mode.STANDBY, Mode.RESTORE_ONLY, Mode.ACTIVE)

    @property
    def writes(self) -> bool:
        """Whether new names are stored."""
        return self is Mode.ACTIVE

    @property
    def stops_creation(self) -> bool:
        return self in (Mode.UNREGISTERED, Mode.STANDBY, Mode.RESTORE_ONLY)

    @property
    def why_it_stops(self) -> str:
        """The start of a sentence, for a mode that restores names and stops creation."""
        return "This control plane is a standby" if self is Mode.STANDBY else "Restore-only is on"


def mode_of(settings: Settings, role: Role) -> Mode:
    if settings.problems or not settings.enabled:
        return Mode.OFF
    if role is Role.UNREGISTERED:
        return Mode.UNREGISTERED
    if role is Role.STANDBY:
        return Mode.STANDBY
    if settings.restore_only:
        return Mode.RESTORE_ONLY
    return Mode.PURGE if settings.purging else Mode.ACTIVE
