"""The role as a replica last read it. Only a settled XR is answered from this."""

from collections import Counter
from collections.abc import Hashable

from attrs import evolve, frozen

from enbr_core.calls import Steps
from enbr_core.errors import EnbrError
from enbr_core.model.finding import Finding
from enbr_core.model.role import Role
from enbr_core.planner.find_record import read_failure
from enbr_core.planner.role import read_role
from enbr_core.settings.resolve import Settings

ROLE_SECONDS = 15.0
#: A cluster id that no XR has used for this long no longer counts.
_FORGET_SECONDS = 300.0


@frozen
class RoleReading:
    role: Role
    #: When the read began.
    at: float
    #: Why the role is unknown.
    failure: Finding | None = None


class RoleCache:
    """One reading for each store, cluster id and `salt`. Times are as for `SettledCache`."""

    def __init__(self) -> None:
        self._readings: dict[Hashable, RoleReading] = {}

    def latest(self, settings: Settings, salt: Hashable) -> RoleReading | None:
        return self._readings.get(_key(settings, salt))

    def is_due(self, settings: Settings, now: float, salt: Hashable) -> bool:
        """Whether to `refresh` before this request. Without a reading, the planner takes one."""
        reading = self.latest(settings, salt) if settings.control_plane_id else None
        return reading is not None and now - reading.at >= ROLE_SECONDS

    def refresh(self, settings: Settings, now: float, salt: Hashable) -> Steps[None]:
        if old := self.latest(settings, salt):
            # Meanwhile, other requests go on with the old reading, and do not all ask at once.
            self._readings[_key(settings, salt)] = evolve(old, at=now)
        try:
            reading = RoleReading((yield from read_role(settings)), now)
        except EnbrError as error:
            reading = RoleReading(Role.UNKNOWN, now, read_failure(error, settings))
        self.note(settings, salt, reading)

    def note(self, settings: Settings, salt: Hashable, reading: RoleReading) -> None:
        old = self.latest(settings, salt)
        if old is None:
            self._readings = self._recent(reading.at)
        if old is None or old.at <= reading.at:
            self._readings[_key(settings, salt)] = reading

    def count(self, now: float) -> Counter[Role]:
        """Count the cluster ids in use by their role."""
        return Counter(reading.role for reading in self._recent(now).values())

    def _recent(self, now: float) -> dict[Hashable, RoleReading]:
        readings = list(self._readings.items())  # A copy: metrics are read in another thread.
        return {key: item for key, item in readings if now - item.at < _FORGET_SECONDS}


def _key(settings: Settings, salt: Hashable) -> Hashable:
    return settings.place, settings.control_plane_id, salt
