"""Whether the sealing keys at hand open what a store holds, before a recovery needs them to."""

from collections.abc import Iterable

from attrs import define, field

from enbr_core.calls import ListPage, Seal, Steps, Unseal
from enbr_core.errors import AccessDeniedError, InputError, SealError
from enbr_core.model.finding import Finding, Reason, warning
from enbr_core.model.sealed import binding
from enbr_core.model.wording import GIVE_UP_SEALED
from enbr_core.planner.records import StoreItem
from enbr_core.ports import Page, Stored

#: With KMS, each start of the webhook has a data key of its own, and each try is a request.
_MAX_SAMPLES = 16


@define
class Samples:
    """One sealed value for each key that was used, with the key of the record that has it."""

    found: dict[str, tuple[str, Unseal]] = field(factory=dict)

    def add(self, items: Iterable[StoreItem]) -> "Samples":
        for item in items:
            if not isinstance(item, Stored) or item.record.superseded_by:
                continue
            for entry in item.record.entries.values():
                for sealed in (s for s in entry.secrets if s.external_name == entry.external_name):
                    for key, token in sealed.tokens.items():
                        label = token.rpartition(":")[0]  # It names the key. See the sealer.
                        if label not in self.found and len(self.found) < _MAX_SAMPLES:
                            self.found[label] = (item.key, Unseal(token, binding(sealed, key)))
        return self

    def check(self) -> Steps[Finding | None]:
        """A failure of KMS raises."""
        try:
            yield Seal(b"", "")
        except InputError as error:
            return warning(Reason.SEAL_BROKEN, str(error))
        for record_key, call in self.found.values():
            try:
                yield call
            except SealError as error:
                message = f"The sealed Secrets in the record {record_key} do not open. {error}"
                return warning(Reason.SEAL_BROKEN, message, remedy=GIVE_UP_SEALED)
        return None


def check_keys() -> Steps[Finding | None]:
    """Read the whole store, a page at a time, and try the keys with the webhook's own rights."""
    samples, token = Samples(), None
    while True:
        page: Page = yield ListPage("", token)
        samples.add(page.items)
        if (token := page.next) is None:
            break
    try:
        return (yield from samples.check())
    except AccessDeniedError as error:
        return warning(Reason.SEAL_BROKEN, str(error))
