import pytest

from ai_assistant.tasks.common.document_text import DocumentText
from ai_assistant.tasks.consent.mentions import MentionFinder
from ai_assistant.tasks.consent.optional_parts import find_optional_parts
from changesets.review_actions import answer_question
from metricis.core.errors import InvalidInputError
from metricis.design.artifacts.consent import ConsentVersion
from metricis.design.artifacts.forms import FormDef
from metricis.design.catalogue.lookup import ModuleCatalogue
from metricis.design.checks import check_design
from metricis.design.design import Design
from tests.ai_assistant.tasks.documents import CONSENT, PARENTS, WRITERS, upload_blocks
from tests.ai_assistant.tasks.helpers import (
    apply_schedule,
    ingest_protocol,
    join_question_texts,
    list_flag_messages,
    list_run_items,
)


def index_consents(run):
    return {item.after.kind: item for item in list_run_items(run, "consent_version")}


def index_triggers(run):
    return {
        (item.after.consent_oid, item.after.when): item for item in list_run_items(run, "consent_trigger")
    }


def choose_option(study_fixture, run, key, option):
    answer_question(changeset=run.output_changeset, actor=study_fixture.dm, key=key, option=option)


def test_the_sample_alone_and_then_with_its_consent_in_each_format(study_fixture):
    ingest_protocol(study_fixture)
    run = study_fixture.run_task("consent_config")
    assert "from the protocol alone" in run.output_changeset.summary and list_flag_messages(
        run, "no_consent_document"
    )
    assert list(index_triggers(run)) == [
        ("IC.MAIN_CONSENT", "enrolment"),
        ("IC.MAIN_CONSENT", "amendment"),
        ("IC.GENETIC_RESEARCH", "before_procedure"),
    ]
    assert all(item.status == "pending" and item.sources[0].page for item in list_run_items(run))

    for suffix in WRITERS:
        document = upload_blocks(study_fixture, CONSENT, "consent", suffix)
        run = study_fixture.run_task("consent_config")
        assert run.input_artifacts["consent_document_id"] == str(document.pk)
        (missing,) = list_flag_messages(run, "procedure_not_in_consent")
        assert missing.startswith("12-lead ECG is scheduled")
        assert [option.text for option in index_consents(run)["main"].after.options] == [
            "I agree that my leftover samples may be stored for future research.",
            "I agree to be contacted about future studies.",
        ]
        assert (
            index_consents(run)["optional"].after.summary
            == "I agree to give a blood sample for genetic research."
        )


@pytest.mark.parametrize(
    ("procedure", "text", "is_mentioned"),
    [
        ("12-lead ECG", "We will make a heart tracing.", True),
        ("Haematology", "We will take a small amount of blood.", True),
        ("Haematology", "We will take your blood pressure.", False),
        ("HIV and hepatitis B screen", "You will have blood tests.", False),
        ("HIV and hepatitis B screen", "We test for hepatitis.", False),
        ("Serum pregnancy test", "You will have blood tests.", False),
        ("Brain MRI", "There is no MRI in this study.", False),
        ("Brain MRI", "You will not have to have an MRI.", False),
        ("Brain MRI", "An MRI is not required.", False),
        ("Brain MRI", "If you have no pacemaker, you will have an MRI.", True),
        ("CSF sampling", "You will have a spinal tap.", True),
        ("Height and weight", "We will weigh you.", False),
        ("Fluorescein angiography", "An angiogram uses a dye called fluorescein.", True),
        ("Study drug dispensing", "You will play games on a tablet.", False),
    ],
)
def test_mentions(procedure, text, is_mentioned):
    mentions = MentionFinder(DocumentText.from_text(text), ModuleCatalogue([]))
    assert bool(mentions.find_mentions(FormDef(form_oid="F", name=procedure))) == is_mentioned


def test_choices_as_forms_print_them():
    form = """_____ Yes _____ No My blood may be kept for future research, at no cost.
    May we contact you about other studies?
    ☐ Yes ☐ No
    ☐ I agree to have my interviews audio recorded.
    ☐ I do not agree to have my interviews audio recorded.
    I understand that taking part is voluntary. Yes / No
    I agree to take part in the above study. Yes / No"""
    assert [
        part.wording for part in find_optional_parts(Design(), DocumentText(), DocumentText.from_text(form))
    ] == [
        "My blood may be kept for future research, at no cost.",
        "The researchers may contact me about other studies.",
        "I agree to have my interviews audio recorded.",
    ]


def test_minors_at_the_ages_that_the_consent_gives(study_fixture):
    apply_schedule(study_fixture, {}, criterion="Aged 8 to 17 years")
    upload_blocks(study_fixture, PARENTS, "consent", "docx")
    run = study_fixture.run_task("consent_config")
    ages = {
        kind: (item.after.minimum_age, item.after.maximum_age) for kind, item in index_consents(run).items()
    }
    assert ages == {"main": (16, None), "guardian": (None, 15), "assent": (10, 15)}
    of_age = index_triggers(run)["IC.MAIN_CONSENT", "age_of_majority"]
    assert (of_age.after.age, "turns 16" in of_age.sources[0].quote) == (16, True)
    assert {item.status for item in list_run_items(run)} == {"pending"}


def test_ages_that_no_document_gives_are_asked_once(study_fixture):
    apply_schedule(study_fixture, {}, criterion="Aged 6 to 17 years")
    upload_blocks(study_fixture, ["Consent is obtained before any procedure."], "protocol")
    run = study_fixture.run_task("consent_config")
    choose_option(study_fixture, run, "majority", 2)
    choose_option(study_fixture, run, "assent", 2)
    design = study_fixture.apply_changeset(run.output_changeset).design
    ages = {c.kind: (c.minimum_age, c.maximum_age) for c in design.all(ConsentVersion)}
    assert ages == {"main": (19, None), "guardian": (None, 18), "assent": (10, 18)}
    assert not check_design(design)
    assert not list_run_items(study_fixture.run_task("consent_config"))


@pytest.mark.parametrize("criterion", ["At least 18 years of age", "Not less than 18 years of age"])
def test_adults_get_no_assent_whatever_the_boilerplate_says(study_fixture, criterion):
    apply_schedule(study_fixture, {}, criterion=criterion)
    upload_blocks(
        study_fixture,
        ["The term consent includes assent given by a child, with a parent's consent."],
        "protocol",
    )
    assert list(index_consents(study_fixture.run_task("consent_config"))) == ["main"]


def test_separate_consents_are_due_at_their_visit_or_asked_about(study_fixture):
    apply_schedule(
        study_fixture, {"Consent for the extension study": (84,), "Feedback survey (optional)": (84,)}
    )
    text = [
        "The optional biopsy needs a separate consent, signed before Day 14.",
        "An additional informed consent is needed for brain donation.",
        "No separate consent is needed for the MRI.",
    ]
    upload_blocks(study_fixture, text, "protocol")
    run = study_fixture.run_task("consent_config")
    due = {
        key: (item.after.event_oid, item.status)
        for key, item in index_triggers(run).items()
        if "MAIN" not in key[0]
    }
    assert due == {
        ("IC.EXTENSION", "before_visit"): ("SE.DAY_84", "pending"),
        ("IC.BIOPSY", "before_visit"): ("SE.DAY_14", "pending"),
        ("IC.AUTOPSY", "enrolment"): (None, "needs_input"),
    }
    assert "Feedback survey optional. Whose choice" in join_question_texts(index_consents(run)["main"])


def test_a_new_document_makes_a_new_version_and_asks_about_reconsent(study_fixture):
    apply_schedule(study_fixture, {})
    upload_blocks(study_fixture, CONSENT, "consent")
    first = study_fixture.publish_version(
        study_fixture.apply_changeset(study_fixture.run_task("consent_config").output_changeset)
    )
    assert not list_run_items(study_fixture.run_task("consent_config"))
    upload_blocks(study_fixture, [line for line in CONSENT if "leftover" not in line], "consent")
    run = study_fixture.run_task("consent_config")
    (item,) = list_run_items(run)
    assert (item.after.version, item.after.requires_reconsent, item.status) == (2, True, "needs_input")
    assert [option.code for option in item.after.options] == [
        "GENETIC_RESEARCH",
        "CONTACT_ABOUT_FUTURE_STUDIES",
    ]
    choose_option(study_fixture, run, item.questions[0]["key"], 1)
    (second,) = study_fixture.apply_changeset(run.output_changeset).design.all(ConsentVersion)
    assert (second.version, second.requires_reconsent) == (2, False)
    assert [consent.version for consent in first.design.all(ConsentVersion)] == [1]


def test_it_needs_a_document(study_fixture):
    with pytest.raises(InvalidInputError, match="Upload the protocol"):
        study_fixture.run_task("consent_config")


@pytest.fixture
def paraphrased_consent(study_fixture):
    apply_schedule(study_fixture, {"Actigraphy": (0,), "Lumbar puncture": (0,)}, criterion="Aged 18 or over")
    text = [
        "We check your blood pressure.",
        "You will wear a wrist band.",
        "Keeping a sleep log is up to you.",
    ]
    upload_blocks(study_fixture, text, "consent")


def test_claude_silences_no_warning_by_itself(study_fixture, paraphrased_consent, claude):
    claude.queue_response(
        {
            "mentions": [
                {"form_oid": "F.1", "quote": "wear a wrist band"},
                {"form_oid": "F.2", "quote": "a needle in your back"},
            ],
            "optional_parts": [
                {"name": "Sleep log", "quote": "Keeping a sleep log is up to you", "form_oid": ""},
                {"name": "Tattoo", "quote": "A tattoo is optional", "form_oid": ""},
            ],
        }
    )
    run = study_fixture.run_task("consent_config")
    main, optional = index_consents(run)["main"], index_consents(run)["optional"]
    assert (main.after.covers, len(list_flag_messages(run, "procedure_not_in_consent"))) == (["F.0"], 2)
    assert (optional.after.name, optional.origin, optional.status) == ("Sleep log", "model", "needs_input")
    assert "Left out: 2" in list_flag_messages(run, "model_ungrounded")[0]
    choose_option(study_fixture, run, "mentions", 1)
    assert study_fixture.apply_changeset(run.output_changeset).design.get(
        ConsentVersion, main.artifact_oid
    ).covers == [
        "F.0",
        "F.1",
    ]

    claude.fail_requests(401)
    again = study_fixture.run_task("consent_config")
    assert (
        list_flag_messages(again, "model_not_used")
        and len(list_flag_messages(again, "procedure_not_in_consent")) == 1
    )
