"""The metrics that only the webhook has."""

from prometheus_client import Counter, Gauge, Histogram

from enbr_adapters.metrics import Metrics
from enbr_core.planner.role_cache import RoleCache


class WebhookMetrics(Metrics):
    def __init__(self, roles: RoleCache | None = None) -> None:
        super().__init__(roles)
        registry = self.registry
        self.reviews = Counter(
            "enbr_reviews",
            "Admission reviews, by webhook and outcome: unchanged, changed, warning, refused or "
            "invalid.",
            ["webhook", "outcome"],
            registry=registry,
        )
        self.review_seconds = Histogram(
            "enbr_review_seconds",
            "The time to answer an admission review, by webhook.",
            ["webhook"],
            buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5),
            registry=registry,
        )
        self.backlog = Gauge(
            "enbr_backlog",
            "Objects that the webhook has yet to look at, by state: new or retrying.",
            ["state"],
            registry=registry,
        )
        self.sealing_key_works = Gauge(
            "enbr_sealing_key_works",
            "0 if the sealing key is missing, or does not open what the store holds.",
            registry=registry,
        )
        self.sealing_key_works.set(1)
        self.last_sweep = Gauge(
            "enbr_last_sweep_timestamp_seconds",
            "When a sweep last got through the whole cluster.",
            registry=registry,
        )
