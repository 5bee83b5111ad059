"""Tools to test a composition or a store against enbr. They need the extra `testing`."""

from enbr_core._sim.pipeline import Request
from enbr_core.testing._contract import StoreContract
from enbr_core.testing._machine import RecoveryMachine
from enbr_core.testing._simulation import Simulation
from enbr_core.testing._strategies import record_keys, records

__all__ = ["RecoveryMachine", "Request", "Simulation", "StoreContract", "record_keys", "records"]
