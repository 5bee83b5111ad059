"""`fn.crossplane.io/accept` in the reports: an accepted risk is listed, and fails nothing."""

from xml.etree import ElementTree

import pytest

from tests.cluster import estate
from tests.cluster.estate import ROOT, UID, about_xr, composite, function_alone, judged, resource
from tests.cluster.support import all_reasons, as_list, nodes
from tests.records.support import enbr
from tests.support.manifests import ours

ACCESS_KEY = {"spec": {"writeConnectionSecretToRef": {"name": "key", "namespace": "blue"}}}
LOST = "ConnectionDetailsLost"


def with_accept(item, codes):
    item["metadata"]["annotations"] |= ours(accept=codes)
    return item


def drilled(items, *, code):
    """With the function alone, nothing seals a connection Secret."""
    return estate.drilled([*items, function_alone()], code=code)


def printed(items, *flags):
    done = enbr("drill", "-", *flags, stdin=as_list([*items, function_alone()]))
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.mark.parametrize("place", ["resource", "XR", "parent XR"])
def test_it_counts_on_the_resource_and_on_any_xr_above_it(place):
    child, leaf = composite(resource(**ACCESS_KEY), name=f"{ROOT}-k8m2p", uid="low", key="part")
    top, _ = composite(child)
    drilled([top, child, leaf], code=3)

    with_accept({"resource": leaf, "XR": child, "parent XR": top}[place], LOST)

    remark = nodes(drilled([top, child, leaf], code=0))["XApp/part/main"]["remarks"][-1]
    assert (remark["reason"], remark["unsafe"], remark["accepted"]) == (LOST, False, True)


def test_it_covers_neither_another_code_nor_a_neighbour():
    two_risks = with_accept(resource(identifier=UID, **ACCESS_KEY), LOST)
    neighbour = resource("other", external="key-2", name=f"{ROOT}-x9z8w", **ACCESS_KEY)

    drilled(composite(two_risks), code=3)
    drilled(composite(with_accept(two_risks, f"{LOST}, VolatileField")), code=0)
    drilled(composite(two_risks, neighbour), code=3)


def test_every_format_lists_it():
    items = composite(with_accept(resource(**ACCESS_KEY), LOST))

    text, markdown, junit = (printed(items, "--format", f) for f in ("text", "markdown", "junit"))

    assert f"{LOST} (accepted): It has a connection Secret" in text
    assert f"Safe: 1 adopted. Accepted: {LOST}." in text
    assert f"- {LOST} (accepted): " in markdown
    suites = ElementTree.fromstring(junit)
    assert suites.get("failures") == "0"
    assert any(f"{LOST} (accepted)" in each.text for each in suites.iter("system-out"))


def test_it_does_not_change_the_outcome():
    request = resource(kind="http.crossplane.io/Request", annotations=ours(accept="NotRestorable"))

    assert judged(composite(request), safe=True) == ("would be duplicated", "NotRestorable")


def test_an_xr_that_is_held_cannot_be_accepted_and_the_code_is_named():
    held = {"type": "ExternalNamesProtected", "status": "False", "reason": "AdoptionPending"}
    xr, vpc = composite(resource(), conditions=[held])

    found = drilled([with_accept(xr, "AdoptionPending"), vpc], code=3)

    assert about_xr(found) == ("unknown", "AdoptionPending", "AcceptIgnored")


def test_a_backup_lists_it_as_a_note(site):
    def back_up(item, code):
        flags = ("--store", site.url, "--cluster-id", "prod", "--yes")
        done = enbr("backup", "-", *flags, stdin=as_list(composite(item)))
        assert done.exit_code == code, done.output
        return done.stdout

    request = resource(kind="http.crossplane.io/Request")

    back_up(request, 3)
    assert "(accepted): Resource 'main' has" in back_up(with_accept(request, "NotRestorable"), 0)


def test_a_standalone_resource_accepts_for_itself():
    single = with_accept(resource(key="", name="robot", **ACCESS_KEY), LOST)

    single["metadata"]["annotations"] |= ours(accept=f"{LOST}, Standalone")

    assert LOST in all_reasons(drilled([single, *composite(resource())], code=0))
