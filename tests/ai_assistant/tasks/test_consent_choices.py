import json

import pytest

from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.consent.choices import find_choices
from documents.reading.reader import read
from tests.ai_assistant.tasks.helpers import ingest_protocol, list_flag_messages, list_run_items
from tests.shared import SHARED

CONSENT_CORPUS = SHARED / "corpus-consents"


def parse_text(text):
    return find_choices(DocumentText.from_text(text).sentences)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("___ I agree to be recorded.\n___ I DO NOT agree to be recorded.", ["I agree to be recorded."]),
        ("☐ I do not agree to be recorded.\n☐ I agree to be recorded.", ["I agree to be recorded."]),
        ("☐ No, I do not want to be contacted.\n☐ Yes, I want to be contacted.", ["I want to be contacted."]),
        ("☐ I do not wish to be told the results.", ["I wish to be told the results."]),
        ("I do / do not agree to my GP being told.", ["I agree to my GP being told."]),
        ("I agree to my GP being told. Yes ☐ No ☐", ["I agree to my GP being told."]),
        ("☐ Yes ☐ No I agree to an extra biopsy.", ["I agree to an extra biopsy."]),
        ("May we contact you again?\nYes____ No____", ["The researchers may contact me again."]),
        (
            "Do you allow us to bank your tissue?\nA bank is a store. "
            "It may be abroad.\nInitial: Yes___ No___",
            ["I allow us to bank my tissue."],
        ),
        (
            "Your blood may be stored.\nYes\nNo\nYour genes may be studied.\nYes\nNo",
            ["My blood may be stored.", "My genes may be studied."],
        ),
        ("My samples may be shared.\n☐ I agree ☐ I do not agree", ["My samples may be shared."]),
        ("Optional\nI agree to give a saliva sample. ☐", ["I agree to give a saliva sample."]),
        ("I have read the information sheet. Yes ☐ No ☐\nI agree to take part in this study. Yes ☐ No ☐", []),
        ("Please select Yes or No below. No samples are kept.\nName ________ Date ______", []),
    ],
)
def test_each_choice_is_worded_as_the_agreement(text, expected):
    result = parse_text(text)
    assert ([choice.wording for choice in result.choices], result.unparsed) == (expected, [])


@pytest.mark.parametrize(
    "text",
    [
        "☐ Email ☐ Phone ☐ Letter",
        "My samples may not be sent abroad. Yes ☐ No ☐",
        "Do you object to being filmed?\nYes___ No___",
        "Is a second scan acceptable?\nYes___ No___",
    ],
)
def test_boxes_that_are_not_understood_are_reported(text):
    result = parse_text(text)
    assert (result.choices, len(result.unparsed)) == ([], 1)


def test_the_task_keeps_choices_that_begin_alike_and_flags_the_rest(study_fixture):
    ingest_protocol(study_fixture)
    opening = "I give the researchers permission to keep my leftover material so that they can use it for"
    text = f"{opening} teaching. Yes ☐ No ☐\n{opening} calibration. Yes ☐ No ☐\n☐ Email ☐ Phone\n"
    document = study_fixture.upload_document(text.encode(), "consent.txt", "consent")
    run = study_fixture.run_task("consent_config", consent_document_id=document.pk)
    options = list_run_items(run, "consent_version")[0].after.options
    assert {f"{opening} teaching.", f"{opening} calibration."} <= {option.text for option in options}
    assert len({option.code for option in options}) == len(options)
    assert "Email" in list_flag_messages(run, "choice_not_read")[0]


@pytest.mark.skipif(not CONSENT_CORPUS.is_dir(), reason="the consent forms are absent")
def test_real_consent_forms_give_exactly_their_choices():
    for consent in json.loads((CONSENT_CORPUS / "choices.json").read_text())["consents"]:
        choices = find_choices(DocumentText(read(CONSENT_CORPUS / consent["file"])).sentences).choices
        assert len(choices) == len(consent["choices"])
        for choice, label in zip(choices, consent["choices"], strict=True):
            # A label gives the page of the boxes, which may follow that of the question.
            assert label["page"] - choice.source.page in (0, 1)
            assert choice.wording.startswith(("I agree", "I allow", "I give"))
