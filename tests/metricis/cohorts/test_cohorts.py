import pytest
from django.db import connection

from metricis.cohorts import profiles, services
from metricis.cohorts.models import Cohort
from metricis.core.errors import ConflictError, PermissionDeniedError
from metricis.participants.models import Medication
from metricis.studies.access import get_study_access
from tests.metricis.cohorts.helpers import (
    get_member_numbers,
    load_cohort_data,
    make_cohort,
    make_concept_set,
    make_rule,
    set_blinded,
)
from tests.metricis.participants.helpers import import_tables


@pytest.fixture
def cohort_study(study_fixture):
    return load_cohort_data(study_fixture)


def test_a_concept_matches_through_the_hierarchy_whatever_the_case(cohort_study):
    system = {"term": "vascular disorders", "level": "body_system"}
    cases = [
        ("123", ["hypertension"]),
        ("13", [{"term": "Hypertension", "descendants": False}]),
        ("1236", [system]),
        ("6", [system, {"term": "hypertension", "excluded": True}]),
        ("2", [{"term": "blood pressure high", "level": "lowest_term"}]),
        ("1235", ["hypertension", {"term": "Hypertention", "level": "verbatim"}]),
        ("8", ["Ménière's disease"]),
        ("", []),
    ]
    for n, (expected, concepts) in enumerate(cases):
        assert (
            get_member_numbers(
                make_cohort(
                    cohort_study,
                    make_rule(make_concept_set(cohort_study, "condition", *concepts, name=str(n))),
                )
            )
            == expected
        )


def test_spacing_does_not_hide_a_row(cohort_study):
    Medication.objects.filter(term="GLUCOPHAGE").update(term="Aspirin  (e.c.)")
    coated = make_concept_set(cohort_study, "medication", {"term": "ASPIRIN (E.C.)", "level": "verbatim"})
    assert get_member_numbers(make_cohort(cohort_study, make_rule(coated))) == "27"


def test_each_kind_of_rule(cohort_study):
    cases = [
        ("136", {"kind": "age", "over": 65}),
        ("123", {"kind": "age", "at_least": 65, "at_most": 80}),
        ("478", {"kind": "age", "under": 65}),
        ("1357", {"kind": "sex", "values": ["f"]}),
        ("45678", {"kind": "site", "values": ["102", "103"]}),
        ("8", {"kind": "status", "values": ["screen_failed"]}),
        ("1234567", {"kind": "started"}),
        ("38", {"kind": "race", "values": ["Asian"]}),
        ("1236", {"kind": "adverse_event"}),
        ("23", {"kind": "adverse_event", "serious": True}),
        ("2", {"kind": "adverse_event", "values": ["severe"]}),
        ("678", {"any_of": [{"kind": "age", "over": 85}, {"kind": "site", "values": ["103"]}]}),
    ]
    assert [get_member_numbers(make_cohort(cohort_study, criterion)) for _, criterion in cases] == [
        expected for expected, _ in cases
    ]


def test_attrition_and_what_could_change_the_count(cohort_study):
    hypertension_set = make_concept_set(cohort_study, "condition", "hypertension")
    aspirin = make_concept_set(cohort_study, "medication", "acetylsalicylic acid")
    generated_cohort = make_cohort(
        cohort_study, make_rule(hypertension_set), make_rule(aspirin), entry={"kind": "started"}
    )
    entry, first, second = generated_cohort.current.attrition
    assert [(r["matching"], r["removed"], r["remaining"]) for r in (entry, first, second)] == [
        (7, 1, 7),
        (3, 4, 3),
        (3, 2, 1),
    ]
    assert {(m["term"], m["coded"]) for m in first["near_matches"]} == {
        ("PULMONARY HYPERTENSION", True),
        ("hypertention", False),
    }
    assert (second["uncoded_rows"], second["uncoded_participants"]) == (3, 2)
    assert [(m["term"], m["participants"]) for m in second["near_matches"]] == [("ASPIRIN (E.C.)", 1)]

    rest = make_cohort(cohort_study, exclusion=[make_rule(aspirin), {"kind": "age", "over": 85}])
    assert (get_member_numbers(rest), rest.current.attrition[0]["near_match_participants"]) == ("2378", 1)
    assert (
        make_cohort(cohort_study, {"kind": "age", "over": 85}).current.attrition[0]["unknown_participants"]
        == 1
    )
    severe = make_cohort(cohort_study, {"kind": "adverse_event", "values": ["SEVERE"]})
    assert severe.current.attrition[0]["unknown_participants"] == 1


def test_bad_input_is_refused_with_the_reason(cohort_study):
    api, hypertension_set = (
        cohort_study.create_api_client(),
        make_concept_set(cohort_study, "condition", "hypertension"),
    )
    for criterion, reason in [
        ({"kind": "site", "values": ["999"]}, "no site “999”"),
        ({"kind": "age"}, "needs"),
        ({"kind": "age", "over": 80, "under": 70}, "No age"),
        ({"kind": "sex", "values": ["F"], "over": 3}, "takes no over"),
        (make_rule(hypertension_set) | {"kind": "medication"}, "no medication concept set"),
        ({"kind": "height"}, "kind"),
    ]:
        response = api.post(
            cohort_study.build_url("cohorts:api-cohorts"), {"name": "A", "inclusion": [criterion]}
        )
        assert (response.status_code, reason in response.json()["detail"]) == (400, True), response.json()
    values = {"name": "A", "domain": "condition", "concepts": [{"term": "hypertensoin"}]}
    assert (
        "closest are: HYPERTENSION"
        in api.post(cohort_study.build_url("cohorts:api-concept-sets"), values).json()["detail"]
    )
    assert api.post(cohort_study.build_url("cohorts:api-cohorts"), [1]).status_code == 400
    assert api.post(cohort_study.build_url("cohorts:api-cohorts"), {"name": " \x00"}).status_code == 400
    assert (
        api.post(
            cohort_study.build_url("cohorts:api-concept-sets"),
            {"name": "HYPERTENSION", "domain": "condition"},
        ).status_code
        == 409
    )
    make_cohort(cohort_study, make_rule(hypertension_set))
    assert api.delete(cohort_study.build_url("cohorts:api-concept-set", hypertension_set)).status_code == 409


def test_the_api_from_a_term_to_a_file(cohort_study):
    api = cohort_study.create_api_client()
    terms = api.get(
        cohort_study.build_url("cohorts:api-terms"), {"domain": "medication", "q": "analg"}
    ).json()["results"]
    assert terms == [{"term": "ANALGESICS", "level": "drug_class", "rows": 3}]
    values = {
        "name": "Pain",
        "domain": "medication",
        "concepts": [{"term": "ANALGESICS", "level": "drug_class"}],
    }
    pain = api.post(cohort_study.build_url("cohorts:api-concept-sets"), values).json()["id"]
    values = {"name": "=Pain", "inclusion": [{"kind": "medication", "concept_set_id": pain}]}
    first = api.post(cohort_study.build_url("cohorts:api-cohorts"), values).json()["id"]
    assert api.post(cohort_study.build_url("cohorts:api-cohort-export", first)).status_code == 409
    assert api.post(cohort_study.build_url("cohorts:api-cohort-generate", first)).json()["count"] == 3
    second = api.post(cohort_study.build_url("cohorts:api-cohort-clone", first)).json()["id"]
    api.patch(
        cohort_study.build_url("cohorts:api-cohort", second),
        {"inclusion": [{"kind": "sex", "values": ["F"]}]},
    )
    api.post(cohort_study.build_url("cohorts:api-cohort-generate", second))

    compared = api.get(cohort_study.build_url("cohorts:api-cohort-compare", first, second)).json()
    assert compared["overlap"] == {"both": 2, "only_first": 1, "only_second": 2}
    assert compared["cohorts"][0]["age"] == {
        "known": 2,
        "mean": 62.5,
        "sd": 10.6,
        "median": 62.5,
        "min": 55,
        "max": 70,
    }
    assert compared["groups"][0]["rows"][0] == {
        "value": "Female",
        "cohorts": [{"count": 2, "percent": 66.7}, {"count": 4, "percent": 100}],
        "standardised_difference": -1,
    }
    members = api.get(
        cohort_study.build_url("cohorts:api-cohort-members", first), {"limit": 2, "offset": 1}
    ).json()
    assert (members["count"], [m["participant_id"] for m in members["results"]]) == (3, ["P4", "P5"])
    lines = (
        api.get(api.post(cohort_study.build_url("cohorts:api-cohort-export", first)).json()["url"])
        .getvalue()
        .splitlines()
    )
    assert [line[:6] for line in lines[1:]] == [b"P1,101", b"P4,102", b"P5,102"]
    assert (
        len(cohort_study.list_audit_entries("cohort_export"))
        == len(cohort_study.list_audit_entries("cohort_download"))
        == 1
    )
    assert api.delete(cohort_study.build_url("cohorts:api-cohort", second)).status_code == 204
    assert [c["name"] for c in api.get(cohort_study.build_url("cohorts:api-cohorts")).json()["results"]] == [
        "=Pain"
    ]


def test_a_count_that_may_be_out_of_date_is_not_used(cohort_study):
    hypertension_set = make_concept_set(cohort_study, "condition", "hypertension")
    generated_cohort, access = (
        make_cohort(cohort_study, make_rule(hypertension_set)),
        get_study_access(cohort_study.study.pk, cohort_study.dm),
    )
    import_tables(cohort_study, mh="USUBJID,MHSEQ,MHTERM,MHDECOD\nP7,9,HTN,HYPERTENSION")
    with pytest.raises(ConflictError, match="data has changed"):
        services.require_current_generation(access, generated_cohort)
    assert (
        cohort_study.study.participants.get(identifier="P7").pk
        in services.get_cohort_members(access, generated_cohort.pk)[1]
    )
    services.generate_cohort(cohort=generated_cohort, actor=cohort_study.dm)
    services.update_concept_set(concept_set=hypertension_set, actor=cohort_study.dm, values={"concepts": []})
    assert "concept set has changed" in services.get_outdated_reason(generated_cohort)


def test_arms_are_hidden_while_the_study_is_blinded(cohort_study):
    by_arm, api = {"kind": "arm", "values": ["Placebo"]}, cohort_study.create_api_client()
    with pytest.raises(PermissionDeniedError):
        make_cohort(cohort_study, by_arm)
    everyone = make_cohort(cohort_study)
    file = api.post(cohort_study.build_url("cohorts:api-cohort-export", everyone)).json()["url"]
    pages = [
        "cohorts:cohort",
        "cohorts:cohort-characteristics",
        "cohorts:api-cohort-members",
        "cohorts:api-cohort-characteristics",
    ]
    for url in [
        file,
        cohort_study.build_url("cohorts:cohort", everyone) + "?what=arm",
        *(cohort_study.build_url(p, everyone) for p in pages),
    ]:
        response = cohort_study.create_client().get(url)
        assert response.status_code == 200 and b"Zeta" not in response.getvalue()

    set_blinded(cohort_study, False)
    placebo = make_cohort(cohort_study, by_arm)
    file = api.post(cohort_study.build_url("cohorts:api-cohort-export", everyone)).json()["url"]
    assert get_member_numbers(placebo) == "2457" and b"Zeta" in api.get(file).getvalue()
    set_blinded(cohort_study, True)
    assert api.get(cohort_study.build_url("cohorts:api-cohort", placebo)).json()["generation"] is None
    assert (
        api.get(file).status_code
        == api.get(cohort_study.build_url("cohorts:api-cohort-members", placebo)).status_code
        == 403
    )
    assert (
        ">P2<" not in cohort_study.create_client().get(cohort_study.build_url("cohorts:cohort", placebo)).text
    )
    with pytest.raises(PermissionDeniedError):
        services.get_cohort_members(get_study_access(cohort_study.study.pk, cohort_study.dm), placebo.pk)


def test_building_a_cohort_on_its_page(cohort_study):
    browser = cohort_study.create_client()
    page = browser.post(
        cohort_study.build_url("cohorts:concept-set-new"), {"name": "Pressure", "domain": "condition"}
    ).url
    assert "PULMONARY HYPERTENSION" in browser.get(page, {"q": "hypert"}).text
    browser.post(page, {"add": "body_system:VASCULAR DISORDERS"})
    browser.post(page, {"exclude": "coded_term:HYPOTENSION"})
    url = browser.post(cohort_study.build_url("cohorts:cohorts"), {"name": "Mine"}).url
    for posted, expected in [
        ({"where": "inclusion", "what": page.split("/")[-2]}, "123"),
        ({"where": "0", "what": "age", "at_least": 90}, "1236"),
        ({"where": "exclusion", "what": "sex", "values": ["F"]}, "26"),
        ({"remove": "0", "seen": "an earlier state"}, "26"),
        ({"remove": "0"}, "2468"),
    ]:
        browser.post(url, posted)
        assert get_member_numbers(Cohort.objects.get()) == expected
    assert "Sex: female" in browser.get(cohort_study.build_url("cohorts:cohorts")).text


def test_a_term_in_two_spellings_counts_a_participant_once(cohort_study):
    import_tables(
        cohort_study, mh="USUBJID,MHSEQ,MHTERM,MHDECOD\nP1,9,Raised,Hypertension\nP4,9,Raised,hypertension"
    )
    profile = profiles.describe_cohort(
        get_study_access(cohort_study.study.pk, cohort_study.dm), make_cohort(cohort_study)
    )
    commonest = next(group for group in profile["groups"] if group["name"] == "Medical history")["rows"][0]
    assert (commonest["value"], commonest["cohorts"][0]["count"]) == ("HYPERTENSION", 4)


def test_an_uncoded_term_that_most_participants_have_raises_no_caution(cohort_study):
    identifiers = [f"Q{n}" for n in range(12)]
    import_tables(
        cohort_study,
        dm="\n".join(["USUBJID,SITEID", *(f"{name},101" for name in identifiers)]),
        mh="\n".join(["USUBJID,MHSEQ,MHTERM", *(f"{name},1,DEMENTIA" for name in identifiers)]),
    )
    rule = {"kind": "condition", "concepts": [{"term": "HYPERTENSION"}]}
    assert make_cohort(cohort_study, rule).current.attrition[0]["uncoded_terms"] == [
        {"term": "hypertention", "participants": 1}
    ]


def test_comparing_an_outdated_cohort_generates_it_again(cohort_study):
    first = make_cohort(cohort_study, {"kind": "condition", "concepts": [{"term": "HYPERTENSION"}]})
    second = make_cohort(cohort_study)
    import_tables(cohort_study, mh="USUBJID,MHSEQ,MHTERM,MHDECOD\nP7,9,HTN,HYPERTENSION")
    url = cohort_study.build_url("cohorts:cohort-compare", first, second)
    assert cohort_study.create_client().get(url).context["profile"]["overlap"]["both"] == 4


def test_a_criterion_is_edited_on_the_cohort_page(cohort_study):
    cohort, browser = (
        make_cohort(cohort_study, {"kind": "sex", "values": ["f"]}),
        cohort_study.create_client(),
    )
    assert browser.get(cohort.get_absolute_url(), {"edit": "0.0"}).context["form"].initial["values"] == ["F"]
    browser.post(cohort.get_absolute_url(), {"edit": "0.0", "where": "inclusion", "values": "M"})
    assert get_member_numbers(Cohort.objects.get()) == "2468"


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite has these indexes")
def test_no_table_rebuild_has_dropped_a_term_index(db):
    with connection.cursor() as cursor:
        names = {name for (name,) in cursor.execute("SELECT name FROM sqlite_master WHERE type = 'index'")}
    assert {"medications_by_participant", "medications_by_term", "conditions_by_term"} <= names


def test_a_death_after_leaving_for_another_reason_counts(cohort_study):
    cohort_study.study.participants.filter(identifier="P4").update(died=True, end_reason="ADVERSE EVENT")
    assert get_member_numbers(make_cohort(cohort_study, {"kind": "died"})) == "4"
