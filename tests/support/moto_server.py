"""moto's server, with hosted zones in its Tagging API: as on AWS, in us-east-1 only."""

from moto.core.resource_tagging import TaggedResource
from moto.resourcegroupstaggingapi import models as tagging
from moto.route53.models import route53_backends
from moto.server import main

_others = tagging.iter_taggable_backends


class _Zones:
    SERVICE_NAMESPACE = "route53"

    def __init__(self, account: str) -> None:
        self._backend = route53_backends[account]["aws"]

    def iter_tagged_resources(self):
        for zone in list(self._backend.zones):
            tags = dict(self._backend.list_tags_for_resource(zone))
            yield TaggedResource(f"arn:aws:route53:::hostedzone/{zone}", tags, "route53:hostedzone")


def _with_zones(account: str, region: str):
    yield from _others(account, region)
    if region == "us-east-1":
        yield _Zones(account)


if __name__ == "__main__":
    tagging.iter_taggable_backends = _with_zones
    main()
