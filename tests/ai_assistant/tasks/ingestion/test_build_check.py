from dataclasses import replace

import pytest

from ai_assistant.tasks.ingestion.build_check import compare_with_build
from ai_assistant.tasks.ingestion.reconciliation import reconcile_proposals
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import FormRef
from metricis.design.proposals import Proposal, ProposalSet
from metricis.exchange import formats
from tests.metricis.exchange.checked_design import CHECKED_DESIGN, VITALS
from tests.metricis.exchange.samples import DRAFT, export_design

MAINTENANCE = CHECKED_DESIGN.by_key["study_event_def", "SE.MAINTENAN"]


def check_redcap_build(protocol, built_design=CHECKED_DESIGN, is_blinded=True):
    content = export_design(built_design, "redcap", replace(DRAFT, is_blinded=is_blinded)).content
    build = formats.read_design(content).design
    proposed = reconcile_proposals(ProposalSet([Proposal(artifact, "") for artifact in protocol], ""), build)
    result = compare_with_build(proposed, protocol, build, "redcap")
    rows = [row for group in result["groups"] for row in group["disagreements"]]
    return result, [(row["name"], *point.values()) for row in rows for point in row["points"]]


@pytest.mark.parametrize("is_blinded", [True, False])
def test_faithful_redcap_build_has_no_disagreement(is_blinded):
    result, points = check_redcap_build(CHECKED_DESIGN, is_blinded=is_blinded)
    assert points == []
    assert {"what": "Criteria", "count": 1} in result["not_compared"]


def test_wrong_window_and_unit_and_missing_field_are_reported():
    fields = [f.model_copy(update={"source": "Protocol: Section 8.2"}) for f in VITALS.fields]
    protocol = CHECKED_DESIGN.with_changes([VITALS.model_copy(update={"fields": fields})])
    built_fields = [
        f.model_copy(update={"unit": "lb"}) if f.name == "WEIGHT" else f for f in fields if f.name != "DIABP"
    ]
    built = CHECKED_DESIGN.with_changes(
        [
            VITALS.model_copy(update={"fields": built_fields}),
            MAINTENANCE.model_copy(update={"window_after": 7}),
        ]
    )
    assert [point[:2] for point in check_redcap_build(protocol, built)[1]] == [
        ("Maintenance", "Window in days"),
        ("Vital signs", "Weight › Unit"),
        ("Vital signs", "Fields not in the build"),
    ]


def test_row_built_as_a_field_of_a_larger_form_agrees():
    visit = MAINTENANCE.model_copy(update={"forms": [*MAINTENANCE.forms, FormRef(form_oid="F.TOD")]})
    protocol = CHECKED_DESIGN.with_changes([FormDef(form_oid="F.TOD", name="Time of dose"), visit])
    assert check_redcap_build(protocol)[1] == []
