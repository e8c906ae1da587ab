"""Questions about participants: their answers, follow-ups, edits and side effects."""

import random
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_assistant.plans.conversation import load_step_query, plan_with_parser
from metricis.cohorts.models import Cohort, list_cohorts
from metricis.cohorts.query_schemas import CohortQuery
from metricis.cohorts.rules import match_onset
from metricis.cohorts.schemas import CohortRule
from metricis.design.artifacts.schedule import Arm
from metricis.studies.access import get_study_access
from tests.ai_assistant.plans.helpers import (
    create_plan,
    dump_database,
    execute_plan,
    list_answer_numbers,
    send_request,
)
from tests.ai_assistant.plans.test_llm_planner import make_llm_plan
from tests.metricis.cohorts.helpers import get_member_numbers, make_cohort, set_blinded
from tests.metricis.participants.helpers import import_tables, publish_artifacts
from tests.study_fixture import build_visit

DS = """USUBJID,DSSEQ,DSTERM,DSDECOD,DSCAT,DSSTDTC
P1,1,Done,COMPLETED,DISPOSITION EVENT,2020-06-01
P2,1,Headache,ADVERSE EVENT,DISPOSITION EVENT,2020-01-10
P3,1,Moved,WITHDRAWAL BY SUBJECT,DISPOSITION EVENT,2020-03-01
P6,1,Died,DEATH,DISPOSITION EVENT,2020-04-01
P4,1,Signed,INFORMED CONSENT OBTAINED,PROTOCOL MILESTONE,2019-12-20"""
SV = """USUBJID,VISITNUM,VISIT,SVSTDTC
P1,2,WEEK 4,2020-01-29
P4,2,WEEK 4,2020-01-29
P4,3,WEEK 10 (T),2020-03-11
P5,4.1,UNSCHEDULED 4.1,2020-02-01"""
AE = """USUBJID,AESEQ,AETERM,AEDECOD,AESEV,AEREL,AEOUT,AESTDTC
P6,2,MI,MYOCARDIAL INFARCTION,SEVERE,NONE,FATAL,2020-04-01
P4,1,Rash,RASH,SEVERE,NONE,RECOVERED/RESOLVED,2019-12-28
P4,2,Rash,RASH,MILD,PROBABLE,NOT RECOVERED/NOT RESOLVED,2020-01-20
P5,1,Rash,RASH,SEVERE,POSSIBLE,RECOVERED/RESOLVED,2020-03"""
MH = "USUBJID,MHSEQ,MHTERM,MHLLT,MHDECOD\nP2,5,MI,HEART ATTACK,MYOCARDIAL INFARCTION"
ANSWERS = {
    "How many subjects are enrolled?": "1234567",
    "Which subjects died?": "6",
    "# of pts w/ a hx of HTN": "123",
    "How many had a heart attack in the study?": "6",
    "How many have a history of heart attack?": "2",
    "How many had a heart attack?": "?",
    "How many died of a heart attack?": "6",
    "How many particpants had an AE of headahce?": "12",
    "How many had a rash on study?": "45",
    "How many are still on study?": "457",
    "How many had a severe rash that was related?": "5",
    "How many had a severe AE and a probably related AE?": "4",
    "How many have an AE that has not resolved?": "4",
    "How many had an AE in the first 4 weeks?": "4",
    "How many had a treatment-emergent severe rash?": "5",
    "How many had at least two AEs?": "46",
    "How many were hospitalised?": "2",
    "How many had an AE flagged as serious?": "3",
    "How many had a serious AE?": "?",
    "How many dropped out because of an AE?": "2",
    "How many discontinued for a reason other than an AE?": "36",
    "How many withdrew consent or died?": "36",
    "How many withdrew?": "?",
    "How many signed the consent form?": "4",
    "site 102: how many came in for week 10?": "4",
    "How many attended Week 4 but not Week 10?": "1",
    "How many had an unscheduled visit?": "5",
    "How many randomised women have no Week 4 visit?": "357",
    "How many had no AEs?": "?",
    "Of everyone screened, how many had no AEs?": "78",
    "Hi! Could you tell me how many men completed or died, please?": "6",
    "women on paracetamol - count": "3",
    "How many had a headache or a rash as an AE?": "1245",
}
REFUSALS = {
    "How many discontinued because of headache?": "which event",
    "How many had a rash at Week 4?": "cannot",
    "How many were on aspirin at baseline?": "when anything else happened",
    "How many took 100 mg aspirin?": "dose",
    "How many attended the Week 99 visit?": "WEEK 4",
    "How many were lost to follow-up?": "recorded reasons are",
    "How many had a definitely related AE?": "recorded values are",
    "How many rashes did women have?": "unfinished",
    "How many headaches were there?": "not their events",
    "How many had a rash or headache that was severe?": "as well as",
    "How many with a rash had a fatal outcome?": "cannot tell which",
    "How many subjects by arm?": "blinded",
    "How many had a stroke?": "no record",
}


@pytest.fixture
def question_study(cohort_study):
    import_tables(cohort_study, ds=DS, sv=SV, ae=AE, mh=MH)
    return cohort_study


def get_result(study_fixture, request):
    return create_plan(study_fixture, request).steps.last().result


def select_numbers(access, text):
    answer = plan_with_parser(access, text)
    return answer.reply or list_answer_numbers(
        access, CohortQuery.model_validate(answer.steps[-1].parameters)
    )


def test_questions_select_the_right_participants_or_state_the_cause(question_study):
    access = get_study_access(question_study.study.pk, question_study.dm)
    assert {text: select_numbers(access, text) for text in ANSWERS} == ANSWERS
    replies = {text: plan_with_parser(access, text) for text in REFUSALS}
    assert {text: r.reply for text, r in replies.items() if REFUSALS[text] not in r.reply} == {}
    assert not plan_with_parser(access, "How many took as").choices


def test_an_unknown_word_anywhere_gives_no_answer(question_study):
    access, rng = get_study_access(question_study.study.pk, question_study.dm), random.Random(2)
    for text in ANSWERS:
        words = text.split()
        words.insert(rng.randrange(len(words)), rng.choice(["hardly", "unless", "suspected", "7mg"]))
        assert not plan_with_parser(access, " ".join(words)).steps, words


def test_any_words_give_an_answer_or_a_question(question_study):
    access, rng = get_study_access(question_study.study.pk, question_study.dm), random.Random(5)
    words = " ".join([*ANSWERS, *REFUSALS, "( ) : by them only both = SOC reason"]).replace("?", "").split()
    for _ in range(150):
        lead = rng.choice(["How many", "How many had", "What percentage of", "Average age of", "List"])
        answer = plan_with_parser(access, " ".join([lead, *rng.choices(words, k=rng.randrange(6))]))
        assert bool(answer.steps) != bool(answer.reply)


def test_a_question_is_answered_at_once_and_writes_nothing(question_study):
    before = dump_database()
    response = question_study.create_api_client().post(
        question_study.build_url("plans:api-plans"), {"request": "How many pts have HTN?"}
    )
    assert (response.json()["status"], response.json()["steps"][0]["result"]["count"]) == ("completed", 3)
    assert dump_database() == before


def test_breakdowns_statistics_and_follow_ups(question_study):
    assert get_result(question_study, "How many women are there?")["count"] == 4
    assert get_result(question_study, "by site")["groups"] == {"101": 2, "102": 1, "103": 1}
    assert get_result(question_study, "Exclude those with hypertension")["groups"] == {"102": 1, "103": 1}
    assert get_result(question_study, "How many of them had a rash?")["count"] == 1
    assert [row["participant_id"] for row in get_result(question_study, "List them")["participants"]] == [
        "P5"
    ]
    assert get_result(question_study, "What is the average age of men?")["value"] == 62.5
    assert get_result(question_study, "median age by sex")["group_values"] == {"Female": 70, "Male": 60}
    assert get_result(question_study, "What percentage of men died?")["value"] == 33.3
    assert get_result(question_study, "How many had a rash, by severity?")["groups"] == {
        "Severe": 2,
        "Mild": 1,
    }
    assert get_result(question_study, "Why did subjects discontinue?")["group_count"] == 3
    assert get_result(question_study, "What are the most common AEs?")["groups"]["Rash"] == 2
    assert not Cohort.objects.exists()


def test_an_undecided_term_gives_both_counts_and_is_saved_only_once_chosen(question_study):
    plan = create_plan(question_study, "How many had a headache?")
    result = plan.steps.get().result
    assert "count" not in result and [one["participants"] for one in result["interpretations"]] == [2, 1]
    assert "more than one meaning" in send_request(question_study, "Export them").reply
    question_study.create_client().post(
        question_study.build_url("plans:answer-edit", plan, "s1"), {"interpretation": 1}
    )
    assert execute_plan(question_study, "Save it as Migraineurs").status == "completed"
    assert [(c.name, get_member_numbers(c)) for c in list_cohorts(question_study.study)] == [
        ("Migraineurs", "7")
    ]


def test_criteria_are_edited_on_the_answer(question_study):
    browser, plan = question_study.create_client(), create_plan(question_study, "How many men had a rash?")
    access = get_study_access(question_study.study.pk, question_study.dm)
    url = question_study.build_url("plans:answer-edit", plan, "s1")
    assert "Rash (coded term)" in browser.get(url, {"edit": "1.0"}).text
    rash = {"edit": "1.0", "where": "inclusion", "concepts": "coded_term:RASH"}
    for posted, expected in [
        (rash | {"term": "nausea"}, "46"),
        (rash | {"where": "exclusion", "values": "SEVERE"}, "268"),
        ({"remove": 0}, "45"),
        ({"where": "0", "what": "age", "under": 1}, "4"),
        ({"where": "exclusion", "what": "visit", "values": "WEEK 4"}, ""),
    ]:
        assert "answer" in browser.post(url, posted, HTTP_HX_REQUEST="true").text
        assert (
            list_answer_numbers(access, load_step_query(access.study.plans.first().steps.get())) == expected
        )
    assert browser.post(url, rash | {"term": "gout"}).status_code == 400
    assert "Approve" in browser.post(url, {"save": "export"}, HTTP_HX_REQUEST="true").text
    assert not Cohort.objects.exists()


def test_a_typed_query_is_answered_and_blinding_holds(question_study):
    api, url = question_study.create_api_client(), question_study.build_url("plans:api-questions")
    assert api.post(url, {"query": {"group_by": "arm"}}).status_code == 403
    assert api.post(url, {"query": {"measure": "sum"}}).status_code == 400
    set_blinded(question_study, False)
    plan = api.post(url, {"query": {"group_by": "arm"}}).json()
    assert plan["steps"][0]["result"]["groups"]["Placebo"] == 4
    set_blinded(question_study, True)
    for page in (question_study.build_url("plans:conversation"), question_study.build_url("plans:api-plans")):
        assert "Placebo" not in question_study.create_client().get(page).text


def test_claude_fills_the_query_and_code_counts(question_study, claude):
    rule = {"kind": "adverse_event", "concepts": [{"term": "RASH"}], "causality": ["POSSIBLE"]}
    claude.queue_response(make_llm_plan(("answer_question", {"definition": {"inclusion": [rule]}})))
    assert get_result(question_study, "Whose skin did the drug perhaps upset?")["count"] == 1


def test_a_missed_visit_is_one_that_fell_due_on_study(cohort_study):
    cohort_study.publish_version()
    import_tables(cohort_study, ds=DS, sv=SV)
    assert (
        get_member_numbers(make_cohort(cohort_study, {"kind": "missed_visit", "values": ["Week 4"]}))
        == "3567"
    )
    result = get_result(cohort_study, "How many randomised subjects missed Week 4?")
    assert [one["participants"] for one in result["interpretations"]] == [4, 5]
    publish_artifacts(
        cohort_study,
        [
            Arm(arm_oid="ARM.Z", name="Zeta high"),
            Arm(arm_oid="ARM.P", name="Placebo"),
            build_visit("Week 8", 56, arms=["ARM.Z"]),
        ],
    )
    assert "reveal arms" in send_request(cohort_study, "How many attended Week 8?").reply


@given(st.dates(date(2019, 1, 1), date(2021, 1, 1)), st.integers(-400, 400), st.integers(0, 90))
def test_a_partial_onset_is_decided_only_if_every_day_agrees(onset, from_day, length):
    rule, anchor = (
        CohortRule(kind="adverse_event", from_day=from_day, to_day=from_day + length),
        date(2020, 1, 1),
    )
    days = [day for n in range(31) if (day := onset.replace(day=1) + timedelta(n)).month == onset.month]
    outcomes = {match_onset(rule, day.isoformat(), anchor) for day in days}
    assert match_onset(rule, onset.isoformat()[:7], anchor) in (
        {None} if len(outcomes) > 1 else {*outcomes, None}
    )
    assert None not in outcomes
