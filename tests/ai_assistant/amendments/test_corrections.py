"""Correcting how a sentence was read, on the page and through the API."""

from hypothesis import given
from hypothesis import strategies as st

from ai_assistant.amendments.parser import parse_amendment
from ai_assistant.amendments.parser.operations import ARGUMENT_LABELS, OPERATIONS
from ai_assistant.amendments.parser.state import ChangeRequest
from tests.ai_assistant.amendments.helpers import DESIGN, run_amendment_analysis

TEXT = "The Week 8 window was widened"
CHANGE = {"operation": "set_window", "arguments": {"visits": "Week 8", "window": "±6 days"}}


def test_a_partly_read_sentence_arrives_filled_in_and_can_be_completed(trial):
    client, url = trial.create_client(), trial.build_url("amendments:amendment-preview")
    page = client.post(url, {"description": TEXT}).text
    assert 'name="reading-0-0-visits" value="Week 8"' in page
    assert "Say what the window becomes" in page
    posted = {"description": TEXT, "reading-0-text": TEXT, "reading-0-0-operation": "set_window"}
    posted |= {f"reading-0-0-{name}": text for name, text in CHANGE["arguments"].items()}
    assert "changes from ±3 days to ±6 days" in client.post(url, posted).text
    assert "Say what the window becomes" in client.post(url, posted | {"reset": "reading-0"}).text
    client.post(trial.build_url("amendments:amendments"), posted)
    assert trial.study.runs.get().input_artifacts["corrections"] == [{"text": TEXT, "changes": [CHANGE]}]


def test_a_run_applies_and_records_a_correction(trial):
    run = run_amendment_analysis(trial, TEXT, corrections=[{"text": TEXT, "changes": [CHANGE]}])
    item = run.output_changeset.items.get(artifact_type="study_event_def")
    assert (item.after.window_after, "You corrected" in item.rationale) == (6, True)
    assert (run.impact_report.unread, run.impact_report.readings[0]["is_corrected"]) == ([], True)
    assert "Corrected" in trial.create_client().get(run.result["page"]).text


def test_the_api_previews_a_correction_and_refuses_an_unknown_operation(trial):
    def post_preview(change):
        body = {"description": TEXT, "corrections": [{"text": TEXT, "changes": [change]}]}
        url = trial.build_url("amendments:api-amendment-preview")
        return trial.create_api_client().post(url, body, content_type="application/json")

    assert post_preview(CHANGE).json()["readings"][0]["status"] == "read"
    assert post_preview({"operation": "publish"}).status_code == 400


VALUES = [
    "Week 4",
    "Week 10",
    "ECG",
    "±3 days",
    "2 days",
    "exclusion 2",
    "inclusion",
    "6",
    "it",
    "“x”",
    "(",
    " ",
]


@given(
    st.sampled_from(sorted(OPERATIONS)),
    st.fixed_dictionaries({name: st.sampled_from(["", *VALUES]) for name in ARGUMENT_LABELS}),
)
def test_any_correction_applies_or_gives_a_reason(operation, arguments):
    parsed = parse_amendment(TEXT, DESIGN, DESIGN, corrections={TEXT: [ChangeRequest(operation, arguments)]})
    assert not (parsed.unread and parsed.proposals)
