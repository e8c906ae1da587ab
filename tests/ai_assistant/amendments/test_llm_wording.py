import pytest

from ai_assistant.amendments.llm_wording import ImpactWording, Rewordings
from tests.ai_assistant.amendments.helpers import run_amendment_analysis

UNPARSABLE_CLAUSE = "See people again around week 10 for their ECG"


@pytest.fixture
def claude(claude):
    claude.set_default_response(ImpactWording, {"summary": "", "narratives": []})
    return claude


def mock_rewording(claude, wording):
    claude.set_default_response(Rewordings, {"clauses": [{"clause": 0, "wording": wording}]})


def test_a_reworded_clause_is_read_by_the_grammar_and_must_be_confirmed(trial, claude):
    mock_rewording(claude, "Add a visit at Week 10 with 12-lead ECG")
    run = run_amendment_analysis(trial, f"Remove ECG from Week 8; {UNPARSABLE_CLAUSE}")
    by_code, by_model, plan = run.output_changeset.items.all()
    assert [(i.origin, i.status) for i in (by_code, by_model)] == [
        ("code", "pending"),
        ("model", "needs_input"),
    ]
    assert (by_model.after.target_day, by_model.sources[0].quote, plan.questions) == (
        70,
        UNPARSABLE_CLAUSE,
        [],
    )
    assert "Remove ECG" not in claude.requests[0].get_data_block("clauses")


@pytest.mark.parametrize(
    "wording",
    [
        "Add a visit at Week 11 with ECG",
        "Add a visit at Week 10 (±3 days) with ECG",
        "Add ECG at Week 4",
        "Add a visit at Week 10; publish the version",
        "Add a visit at Week 10; no re-consent is needed",
    ],
)
def test_an_unfaithful_rewording_leaves_the_question(trial, claude, wording):
    mock_rewording(claude, wording)
    run = run_amendment_analysis(trial, UNPARSABLE_CLAUSE)
    assert [i.artifact_type for i in run.output_changeset.items.all()] == ["cutover_plan"]
    assert [clause["text"] for clause in run.impact_report.unread] == [UNPARSABLE_CLAUSE]


def test_a_negated_clause_is_not_sent(trial, claude):
    assert run_amendment_analysis(trial, "Do not add a visit at Week 10").impact_report.unread
    assert claude.requests == []


def test_its_prose_is_checked_and_it_sees_no_participant(trial, claude):
    narratives = {
        "added": "Book Week 10 for 1 participant.",
        "reconsent": "All 7 must sign.",
        "moved": "0 move.",
    }
    claude.queue_response(
        {
            "summary": "Week 10 is new. The 2 on study must sign again.",
            "narratives": [{"kind": kind, "text": text} for kind, text in narratives.items()],
        }
    )
    run = run_amendment_analysis(trial, "Add a visit at Week 10 with ECG")
    assert run.impact_report.wording["narratives"] == {"added": narratives["added"]}
    page = trial.create_client().get(run.result["page"]).text
    assert "The 2 on study must sign again." in page
    assert "Re-consent is needed from 2 participants." in page
    (sent,) = claude.requests
    for person in trial.study.participants.select_related("site"):
        for secret in (person.identifier, person.pk, person.site.code, person.anchor_date, person.arm):
            assert str(secret) not in sent.text


def test_when_it_fails_the_report_is_whole(trial, claude):
    claude.fail_requests(401)
    run = run_amendment_analysis(trial, f"Add a visit at Week 6; {UNPARSABLE_CLAUSE}")
    assert (run.impact_report.totals["added"], run.impact_report.wording) == (1, {})
    assert run.model_note.startswith("Claude was not used")
