"""The eligibility checklist, the check on starting a participant, and the inbox's bulk closing."""

import json

import pytest

from ai_assistant.oversight.checklist import Checklist, decide_eligibility, save_checklist
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.participants.services.participants import (
    end_participation,
    enrol_participant,
    update_participant,
)
from metricis.participants.services.visits import record_visit
from tests.ai_assistant.oversight.helpers import enrol_candidates, list_findings, make_criterion, run_agent
from tests.metricis.participants.helpers import get_relative_date, import_tables, publish_artifacts
from tests.study_fixture import build_small_design, run_jobs

CRITERIA = [
    make_criterion("Age ≥ 50"),
    make_criterion("MMSE of 10 to 23", number=2),
    make_criterion("Unsuitable in the investigator's opinion", "exclusion"),
]
PASSING_ENTRIES = {"answers": {"IE.EXCLUSION_1": False}, "values": [{"name": "MMSE", "value": "20"}]}


@pytest.fixture
def candidate(study_fixture):
    publish_artifacts(study_fixture, [*build_small_design(), *CRITERIA])
    return enrol_candidates(study_fixture, "C-1")[0]


def record_eligibility(study_fixture, candidate, verdict):
    return decide_eligibility(participant=candidate, actor=study_fixture.pi, verdict=verdict, reason="Read.")


def list_open_findings(study_fixture):
    run_jobs()
    return list_findings(study_fixture, "eligibility_screening", status="open")


def test_coordinator_fills_in_the_checklist_and_the_pi_decides_through_the_api(study_fixture, candidate):
    url = study_fixture.build_url("oversight:api-checklist", candidate)
    coordinator, investigator = map(study_fixture.create_api_client, ("crc", "pi"))
    empty = coordinator.get(url).json()
    assert [row["computed"] for row in empty["criteria"]] == [True, None, None]
    assert empty["criteria"][1]["inputs"] == [{"name": "MMSE", "unit": ""}]
    assert coordinator.post(url, {"answers": {"IE.NONE": True}}, format="json").status_code == 400
    assert coordinator.post(url, PASSING_ENTRIES | {"version": 7}, format="json").status_code == 409
    assert coordinator.post(url, PASSING_ENTRIES, format="json").json()["verdict"] == "ELIGIBLE"
    body = {"verdict": "ELIGIBLE", "reason": "All confirmed."}
    assert investigator.post(f"{url}/decide", body | {"fingerprint": empty["fingerprint"]}).status_code == 409
    assert investigator.post(f"{url}/decide", body).json()["decision"] == "ELIGIBLE"
    assert "All confirmed." in study_fixture.create_client("crc").get(candidate.get_absolute_url()).text

    update_participant(participant=candidate, actor=study_fixture.crc, anchor_date=get_relative_date())
    assert not list_open_findings(study_fixture) and not run_agent(study_fixture, "eligibility_screening")
    assert coordinator.get(url).json()["decision"] == "ELIGIBLE"
    assert coordinator.post(url, PASSING_ENTRIES, format="json").status_code == 409


def test_changed_answer_needs_a_reason_and_voids_the_decision(study_fixture, candidate):
    save_checklist(participant=candidate, actor=study_fixture.crc, **PASSING_ENTRIES)
    record_eligibility(study_fixture, candidate, "ELIGIBLE")
    change = {"participant": candidate, "actor": study_fixture.crc, "answers": {"IE.EXCLUSION_1": True}}
    with pytest.raises(InvalidInputError, match="Exclusion 1"):
        save_checklist(**change)
    checklist = save_checklist(**change, reason="New history.")
    assert (checklist.verdict, checklist.decision) == ("EXCLUDED", "UNDECIDED")


def test_stale_page_does_not_revert_newer_entries(study_fixture, candidate):
    browser, url = (
        study_fixture.create_client("crc"),
        study_fixture.build_url("oversight:checklist", candidate),
    )
    loaded = json.dumps(browser.get(url).context["form"].shown)
    save_checklist(participant=candidate, actor=study_fixture.dm, values=PASSING_ENTRIES["values"])
    form = {"loaded": loaded, "value:mmse": "", "unit:mmse": "", "answer:IE.EXCLUSION_1": "no"}
    assert browser.post(url, form).status_code == 302
    assert Checklist.load(candidate).verdict == "ELIGIBLE" and candidate.screening_values.count() == 1


def test_eligible_over_open_criteria_records_which(study_fixture, candidate):
    save_checklist(participant=candidate, actor=study_fixture.crc, values=[{"name": "MMSE", "value": "28"}])
    finding = record_eligibility(study_fixture, candidate, "ELIGIBLE").finding
    assert finding.decisions.get().open_criteria == ["Inclusion 2 (excludes)", "Exclusion 1 (unanswered)"]
    assert (
        "Inclusion 2 (excludes)" in study_fixture.create_client("crc").get(candidate.get_absolute_url()).text
    )
    with pytest.raises(ConflictError):
        record_eligibility(study_fixture, candidate, "EXCLUDED")


@pytest.mark.parametrize("is_excluded", [True, False])
def test_start_without_an_eligible_decision_needs_a_reason_and_tells_the_pi(
    study_fixture, candidate, is_excluded
):
    if is_excluded:
        record_eligibility(study_fixture, candidate, "EXCLUDED")
    today, common = get_relative_date(), {"participant": candidate, "actor": study_fixture.crc}
    with pytest.raises(InvalidInputError, match="give a reason"):
        update_participant(**common, anchor_date=today)
    with pytest.raises(InvalidInputError, match="give a reason"):
        record_visit(**common, event_oid="SE.BASELINE", visit_date=today)
    with pytest.raises(InvalidInputError, match="give a reason"):
        enrol_participant(
            study=study_fixture.study,
            actor=study_fixture.crc,
            identifier="C-2",
            site="101",
            anchor_date=today,
        )
    assert not candidate.visits.exists()
    record_visit(**common, event_oid="SE.BASELINE", visit_date=today, reason="Agreed by phone.")
    [finding] = list_open_findings(study_fixture)
    assert finding.urgent and not finding.lapsed and "Agreed by phone." in finding.reasons[0]
    assert ("although excluded" in finding.title) is is_excluded
    record_eligibility(study_fixture, candidate, "ELIGIBLE")
    assert not list_open_findings(study_fixture)


def test_import_that_starts_an_excluded_candidate_tells_the_pi(study_fixture, candidate):
    record_eligibility(study_fixture, candidate, "EXCLUDED")
    rows = [f"{name},101,{get_relative_date(-1)}" for name in ("C-1", "NEVER-SCREENED")]
    import_tables(study_fixture, dm="\n".join(["USUBJID,SITEID,RFSTDTC", *rows]))
    assert [f.title for f in list_open_findings(study_fixture)] == ["C-1 was started although excluded"]


def test_inbox_is_searched_and_lapsed_findings_are_closed_in_bulk(study_fixture, candidate):
    leavers = enrol_candidates(study_fixture, "L-1", "L-2", "M-1")
    assert len(run_agent(study_fixture, "eligibility_screening")) == 4
    for leaver in leavers:
        end_participation(participant=leaver, actor=study_fixture.dm, status="screen_failed")
    run_jobs()
    api, browser = study_fixture.create_api_client("pi"), study_fixture.create_client("pi")
    for query, expected_count in (({"q": "elig l-"}, 2), ({"flag": "lapsed"}, 3), ({"site": "999"}, 0)):
        assert (
            api.get(study_fixture.build_url("oversight:api-findings"), query).json()["count"]
            == expected_count
        )
    assert "Close 2 lapsed" in browser.get(study_fixture.build_url("oversight:findings"), {"q": "L-"}).text
    browser.post(study_fixture.build_url("oversight:close-lapsed") + "?q=L-", {"reason": "They left."})
    url, body = study_fixture.build_url("oversight:api-close-lapsed"), {"reason": "They left."}
    assert study_fixture.create_api_client("dm").post(url, body, format="json").json() == {"closed": 0}
    assert api.post(url, body, format="json").json() == {"closed": 1}
    assert [finding.participant for finding in list_open_findings(study_fixture)] == [candidate]
    assert Checklist.load(leavers[0]).decision == "UNDECIDED"
    assert len(study_fixture.list_audit_entries("ai_finding_decide")) == 3
