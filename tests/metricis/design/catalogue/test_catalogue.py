"""The standard modules, and editing them in admin."""

import pytest

from metricis.audit.models import AuditEntry
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.catalogue.models import Module, load_catalogue
from metricis.design.catalogue.ordering import order_modules
from metricis.design.checks import check_design
from metricis.design.design import Design

pytestmark = pytest.mark.django_db

ADD = "/admin/catalogue/module/add/"
TAPPING = {
    "code": "TAP",
    "name": "Finger tapping",
    "domains": "Motor speed",
    "minutes": "1.5",
    "practice_effect": "low",
    "alternate_forms": "0",
    "position": "5",
    "available": "on",
    "outputs-TOTAL_FORMS": "1",
    "outputs-INITIAL_FORMS": "0",
    "outputs-0-name": "TAP_COUNT",
    "outputs-0-label": "Taps",
    "outputs-0-data_type": "integer",
    "outputs-0-minimum": "0",
}


def test_the_standard_modules_are_sound():
    for module in Module.objects.all():
        module.full_clean()
    modules = order_modules(list(load_catalogue()))
    findings = check_design(Design([BatteryVersion(battery_oid="BAT.ALL", name="All", modules=modules)]))
    assert [finding.code for finding in findings] == ["battery_unlinked"]
    assert {tuple(o.name for o in m.outputs) == (f"{m.code}_TOTAL",) for m in modules if m.needs_licence} == {
        True
    }


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("ADAS–Cog14 and the Mini Mental State Examination", ["ADASCOG", "MMSE"]),
        ("Alzheimer’s Disease Assessment Scale-Cognitive Subscale", ["ADASCOG"]),
        ("Symbol Digit Modalities Test", ["SDMT"]),
        ("Go No-Go, then symbol-digit", ["GONOGO", "SYMDIG"]),
        ("Pharmacovigilance; mocassins; brought in back", []),
    ],
)
def test_instruments_are_known_by_their_names(text, codes):
    assert load_catalogue().find_module_codes(text) == codes


def test_a_module_added_in_admin_is_audited_and_used(admin_client, study_fixture):
    assert admin_client.post(ADD, TAPPING).status_code == 302
    assert AuditEntry.objects.filter(object_type__in=["module", "output"]).count() == 2
    (item,) = study_fixture.run_task("battery_config", description="motor speed").output_changeset.items.all()
    assert (item.status, [module.code for module in item.after.modules]) == ("pending", ["TAP"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"minutes": "0"}, "greater than or equal to 0.1"),
        ({"domains": " , "}, "at least one domain"),
        ({"minimum_age": "30", "maximum_age": "20"}, "below the youngest"),
        ({"languages": "English"}, "Use codes"),
        ({"delay_minutes": "5"}, "only a delayed part"),
        ({"outputs-0-maximum": "-1"}, "below the minimum"),
        ({"outputs-0-name": "MMSE_TOTAL"}, "already exists"),
    ],
)
def test_admin_refuses_what_makes_no_sense(admin_client, change, message):
    assert message in admin_client.post(ADD, TAPPING | change).content.decode()


def test_a_delayed_part_goes_with_its_first_part():
    Module.objects.filter(code="WORDS").update(available=False)
    assert not {"WORDS", "RECALL"} & load_catalogue().modules.keys()
