"""The built-in planner on the clinic's data. Each plan is checked by the participants that it selects."""

import random
import re

import pytest

from ai_assistant.plans.conversation import plan_with_parser
from ai_assistant.plans.graph import resolve_step_parameters
from ai_assistant.plans.parser.requests import normalize_request
from ai_assistant.plans.tools import get_tool_registry
from metricis.cohorts.models import Cohort
from metricis.cohorts.schemas import CohortDefinition
from metricis.studies.access import get_study_access
from tests.ai_assistant.plans.helpers import list_answer_numbers
from tests.metricis.cohorts.helpers import get_member_numbers
from tests.metricis.participants.helpers import import_tables
from tests.metricis.text.phrases import AGES

MEMBERS = {
    "participants with hypertension on acetylsalicylic acid": "1",
    "patients with a history of hypertension who take aspirin": "1",
    "subjects with hypertension who are not on aspirin": "23",
    "participants with hypertension but not on aspirin": "23",
    "participants with hypertension who don't take aspirin": "23",
    "participants without hypertension": "45678",
    "participants with no history of hypertension": "45678",
    "participants without hypertension or diabetes mellitus": "4568",
    "participants with neither hypertension nor diabetes mellitus": "4568",
    "participants without hypertension and on aspirin": "45",
    "participants with hypertension or diabetes mellitus": "1237",
    "participants with both hypertension and diabetes mellitus": "1",
    "participants with hypertension, hypotension or diabetes mellitus on aspirin": "1",
    "women with hypertension or on metformin": "137",
    "women over 75 or with diabetes mellitus": "137",
    "participants with pulmonary hypertension": "4",
    "participants with blood pressure high": "123",
    "participants with vascular disorders": "1236",
    "participants with metabolism and nutrition disorders": "17",
    "participants with Meniere's disease": "8",
    "participants on analgesics": "145",
    "participants on any analgesics medication": "145",
    "participants with no history of hypertension or aspirin use": "678",
    "aspirin users": "145",
    "participants taking Tylenol": "23",
    "participants who experienced headaches": "12",
    "participants with headache in their medical history": "7",
    "participants with severe headache as an adverse event": "2",
    "participants with moderate or severe adverse events": "23",
    "participants with a serious adverse event": "23",
    "participants with no adverse events": "4578",
    "participants over 65": "136",
    "participants aged 65 or older": "1236",
    "participants 65+": "1236",
    "participants aged between 55 and 65": "247",
    "participants aged 55-65 years": "247",
    "participants in their 60s": "27",
    "participants under 60 or over 80": "468",
    "participants over 60 and under 70": "27",
    "participants under 60 or over the age of 80": "468",
    "participants younger than 64": "48",
    "men and women at sites 101 and 103": "12378",
    "participants not at site 101": "45678",
    "non-white women": "35",
    "black participants": "5",
    "randomised men": "246",
    "screen failures": "8",
    "everyone except screen failures": "1234567",
    "participants with hypertension, excluding men and those on aspirin": "3",
    "all participants": "12345678",
    "participants outside site 101": "45678",
    "participants with any of hypotension or diabetes mellitus": "167",
    "participants with hypertension but not diabetes mellitus": "23",
    "everyone except women and screen failures": "246",
    "women who are aspirin users": "15",
    "women who are in the study": "1357",
    "participants with diabetes": "17",
    "participants with non-serious nausea": "6",
    "participants with more than 1 adverse event": "",
}
QUESTIONS = {
    "participants with headache": "more than one place",
    "participants with mellitus": "Do you mean",
    "participants with portal hypertension": "“portal hypertension”",
    "participants with uncontrolled hypertension": "uncontrolled",
    "participants with a family history of hypertension": "family",
    "participants on hypertension": "as a medication",
    "participants on aspirin only": "only",
    "participants currently on aspirin": "when anything else happened",
    "participants with nausea before week 4": "when anything else happened",
    "participants on aspirin over 2 years": "an age?",
    "participants with more than 2 medications": "more than",
    "participants with over 2 adverse events": "cannot count",
    "participants not over 60 and under 70": "any one",
    "participants with hypertension exceeding 120": "exceeding",
    "participants over 80 kg": "kg",
    "elderly participants": "elderly",
    "participants at site 999": "no site",
    "participants at site 101 or 999": "999",
    "participants without hypertension and diabetes mellitus": "any one of",
    "participants with hypertension, diabetes mellitus": "all of",
    "participants with hypertension and hypotension or diabetes mellitus": "mixes",
    "participants not on aspirin or with hypertension": "mixes",
    "women with hypertension or men with hypotension": "how far",
    "men over 70 and women under 65": "two groups",
    "participants over 70 who are under 65": "twice",
    "participants with hypertension and participants on aspirin": "two groups",
    "participants with hypertension and men": "two groups",
    "participants excluding women over 70": "combination",
    "participants not without hypertension": "double negative",
    "participants with severe nausea or headache": "severity",
    "participants who withdrew due to nausea": "which event",
    "participants under 60 and over 80": "No age",
    "participants with hypertension or": "unfinished",
    "participants who are not men over 80": "how far",
    "men called Frail with hypertension": "the name?",
    "participants on placebo": "blinded",
    "participants with an adverse event other than nausea": "leave out everyone",
    "participants with vascular disorders except hypotension": "leave out everyone",
    "participants on non-aspirin medication": "a single record",
    "participants who discontinued taking aspirin": "a single record",
    "participants with nausea on aspirin": "during a medication",
    "participants with any of hypotension and diabetes mellitus": "go on with “or”",
    "participants not on both aspirin or metformin": "go on with “and”",
    "participants on all medications": "cannot place",
    "participants with adverse events > 2": "an age?",
    "participants in the study over 2 years": "an age?",
    "participants who are not white women": "how far",
    "participants not dosed with aspirin": "how far",
    "non-white or asian participants": "how far",
    "participants who developed nausea taking aspirin": "during a medication",
    "participants on aspirin for hypertension": "how it relates",
    "participants in the high dose arm": "blinded",
    "participants who did": "unfinished",
    "participants on aspirin that was discontinued": "about the participant?",
    "participants who had aspirin withdrawn": "about the participant?",
    "participants with hypertension who were never treated": "about the participant?",
    "participants with hypertension but not hypotension, or on metformin": "how far",
    "women and screen failures": "two groups",
    "women and aspirin users": "two groups",
    "women over 70 or screen failures": "how far",
    "serious adverse events": "not their events",
}


def resolve_cohort_members(access, request):
    """The members of each cohort that the plan generates, or its question."""
    answer, results, found = plan_with_parser(access, normalize_request(request)), {}, []
    for step in answer.steps:
        tool, parameters = get_tool_registry()[step.tool], resolve_step_parameters(step, results)
        results[step.key] = tool.run_now(access, parameters).result
        if step.tool == "answer_question" and not any(s.tool == "export_results" for s in answer.steps):
            found.append(list_answer_numbers(access, parameters))
        if step.tool == "generate_cohort":
            found.append(get_member_numbers(Cohort.objects.get(pk=parameters.cohort_id)))
    return answer.reply or " ".join(found)


def test_descriptions_find_the_right_participants(cohort_study):
    access = get_study_access(cohort_study.study.pk, cohort_study.dm)
    assert {text: resolve_cohort_members(access, f"Build a cohort of {text}") for text in MEMBERS} == MEMBERS


def test_what_could_mean_two_things_is_asked_about(cohort_study):
    access = get_study_access(cohort_study.study.pk, cohort_study.dm)
    answers = {text: plan_with_parser(access, f"Build a cohort of {text}") for text in QUESTIONS}
    assert {text: a.reply for text, a in answers.items() if QUESTIONS[text] not in a.reply} == {}
    for choice in [choice for answer in answers.values() for choice in answer.choices]:
        assert plan_with_parser(access, choice["request"]).steps, choice


@pytest.mark.parametrize(("phrase", "expected"), AGES.items())
def test_shared_age_gives_its_range_or_is_refused(cohort_study, phrase, expected):
    access = get_study_access(cohort_study.study.pk, cohort_study.dm)
    answer = plan_with_parser(access, f"Build a cohort of participants {phrase}")
    # Ages are stored in years, so a bound in months is refused.
    if expected is None or "months" in phrase:
        assert answer.reply and not answer.steps
        return
    assert answer.steps, answer.reply
    parameters = answer.steps[0].parameters
    definition = CohortDefinition.model_validate(
        {key: parameters[key] for key in CohortDefinition.model_fields if key in parameters}
    )
    ages = [
        int(age)
        for age in (half_years / 2 for half_years in range(261))
        if all(
            any(rule.matches_age(age) for rule in criterion.any_of) != (role == "exclusion")
            for role, criterion in definition.iter_criteria()
        )
    ]
    assert (ages[0], ages[-1]) == (expected[0] or 0, expected[1] or 130)


def test_ways_of_asking(cohort_study):
    access = get_study_access(cohort_study.study.pk, cohort_study.dm)
    cases = {
        "How many participants have hypertension?": "123",
        "how many women are on aspirin": "15",
        "Could you please find men at site 102, then export them to CSV. Thanks!": "46",
        "I need a cohort called “Frail and then some” of people over 75": "36",
        "Who is taking metformin?": "7",
        "Compare men with women": "2468 1357",
        "Compare participants with hypertension to those without": "123 45678",
        "women on aspirin vs men on aspirin": "15 4",
        "Build a cohort of asians, clone it as Elders and restrict it to those over 70": "38 3",
        "Make a concept set called BP with hypertension and hypotension; count men with BP": "26",
        "Count people with hypertension. How many of them are women?": "123 13",
        "Compare women over 75 with all participants": "3 12345678",
    }
    assert {request: resolve_cohort_members(access, request) for request in cases} == cases
    for request in [
        "Compare men and women with hypertension",
        "How many men and how many women have hypertension?",
        "Export it",
        "How many SAEs are there?",
        "Count severe headaches",
        "Compare women at site 101 vs site 102",
        "Compare women with hypertension to those on aspirin",
        "Compare women with hypertension",
        "Build a cohort of men and email it",
    ]:
        assert not plan_with_parser(access, request).steps, request


def test_a_plural_does_not_turn_a_body_system_into_one_term(cohort_study):
    import_tables(
        cohort_study,
        mh="USUBJID,MHSEQ,MHTERM,MHDECOD,MHBODSYS\nP7,9,Veins,VASCULAR DISORDER,VASCULAR DISORDERS",
    )
    access = get_study_access(cohort_study.study.pk, cohort_study.dm)
    request = (
        "Build a cohort of people with vascular disorders; make a cohort of people with vascular disorder"
    )
    assert resolve_cohort_members(access, request) == "12367 7"


def test_a_follow_up_may_be_about_the_last_cohort_or_the_whole_study(cohort_study):
    access = get_study_access(cohort_study.study.pk, cohort_study.dm)
    for follow_up in [
        "how many take analgesics",
        "count those on analgesics",
        "export the aspirin users",
    ]:
        choices = plan_with_parser(access, f"Build a cohort of women and {follow_up}").choices
        assert [resolve_cohort_members(access, choice["request"]) for choice in choices] == [
            "1357 15",
            "1357 145",
        ]


def test_a_cohort_gets_a_readable_name_and_says_when_screen_failures_count(cohort_study):
    answer = plan_with_parser(
        get_study_access(cohort_study.study.pk, cohort_study.dm), "Export people who do not take metformin"
    )
    assert answer.steps[1].parameters["name"] == "People who do not take metformin"
    assert "Screen failures count too" in answer.notes[0]


def test_no_word_is_ever_ignored(cohort_study):
    """A word that the planner does not know, put anywhere, makes it ask."""
    access, rng = get_study_access(cohort_study.study.pk, cohort_study.dm), random.Random(9)
    for text in MEMBERS:
        words = f"Build a cohort of {text} and export it".split()
        words.insert(rng.randrange(len(words) + 1), rng.choice(["hardly", "unless", "suspected", "7mg"]))
        assert not plan_with_parser(access, " ".join(words)).steps, words


def test_any_words_give_a_plan_or_a_question(cohort_study):
    cohort_study.publish_version()
    access, rng = get_study_access(cohort_study.study.pk, cohort_study.dm), random.Random(4)
    words = re.findall(r"\S+", " ".join([*MEMBERS, *QUESTIONS, '" ( , $s1 \\ it version 0 to as ß ²']))
    leads = [
        "Build a cohort of",
        "Compare",
        "Export",
        "Exclude",
        "Add",
        "Rename",
        "Make a concept set of",
        "",
    ]
    for _ in range(300):
        request = " ".join([rng.choice(leads), *rng.choices(words, k=rng.randrange(1, 6))])
        answer = plan_with_parser(access, request)
        assert bool(answer.steps) != bool(answer.reply), request
