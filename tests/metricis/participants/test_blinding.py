"""In a blinded study, no route gives an arm or a dose to a blinded role."""

import contextlib
import html
import io
import re
import zipfile
from collections import Counter, deque
from urllib.parse import urljoin, urlsplit

from django.urls import Resolver404, resolve

from metricis.design.artifacts.schedule import Arm
from metricis.participants.models import Participant, Todo
from metricis.studies.models import Study
from tests.metricis.participants import helpers
from tests.metricis.participants.helpers import (
    get_relative_date,
    import_tables,
    make_event_link,
    make_week_visit,
)
from tests.metricis.participants.trial import TrialFixture
from tests.sitemap import ROUTES, STUDY_ROUTES, build_route_url, populate_route_records, send_and_roll_back

# The design names no arm, so each of these can only have come from a participant's record.
BLINDED_VALUES = re.compile(rb"zebraxol|quaggium|zbx-|7391\.25|glorbs", re.I)
STARTED_BY = {
    "amendment_analysis": "dm",
    "trial_supervision": "dm",
    "eligibility_screening": "pi",
    "amendment_advice": "pi",
    "susar_assessment": "safety",
    "dsmb_signals": "safety",
}
PAGES_PER_ROUTE = 2


def make_blinded_tables(arm):
    names = [f"S-{number}" for number in range(12)]
    dm = [
        f"{name},101,{get_relative_date(-9)},{arm} {n % 2},ZBX-{n % 2},{arm},60,F"
        for n, name in enumerate(names)
    ]
    return {
        "dm": "\n".join(["USUBJID,SITEID,RFSTDTC,ARM,ARMCD,ACTARM,AGE,SEX", *dm]),
        "ex": "\n".join(
            ["USUBJID,EXSEQ,EXTRT,EXDOSE,EXDOSU", *(f"{n},1,{arm},7391.25,glorbs" for n in names)]
        )
        + "\nS-1,2,Zebraxol,7391.25 glorbs,",
        "ae": "\n".join(["USUBJID,AETERM,AESHOSP,AEREL", *(f"{n},Fall,Y,PROBABLE" for n in names[::2])]),
    }


def unpack_zip(body):
    if not body.startswith(b"PK"):
        return body
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        return b"".join(unpack_zip(archive.read(name)) for name in archive.namelist())


def walk_links(client, urls):
    """Each address, and what its pages link to inside the study."""
    pending_urls, seen, visits = deque(urls), set(urls), Counter()
    while pending_urls:
        url = pending_urls.popleft()
        response = send_and_roll_back(client, "get", url)
        assert response.status_code < 500, url
        yield url, unpack_zip(response.body)
        if not response.get("Content-Type", "").startswith("text/html"):
            continue
        for target in re.findall(r'(?:href|hx-get)="([^"#]+)', response.body.decode()):
            target = urljoin(url, html.unescape(target))
            with contextlib.suppress(Resolver404):
                name = resolve(urlsplit(target).path).view_name
                if name in STUDY_ROUTES and target not in seen and visits[name] < PAGES_PER_ROUTE:
                    visits[name] += 1
                    seen.add(target)
                    pending_urls.append(target)


def test_no_route_gives_an_arm_or_a_dose_to_a_blinded_role(study_fixture):
    import_tables(study_fixture, **make_blinded_tables("Quaggium"))
    corrected = import_tables(study_fixture, **make_blinded_tables("Zebraxol"))
    assert corrected["error_count"] == 1
    ids = populate_route_records(study_fixture)
    variants = [ids, ids | {"participant_pk": Participant.objects.get(identifier="S-0").pk}]
    variants += [ids | {"import_id": upload.pk} for upload in study_fixture.study.imports.all()]
    for task, role in STARTED_BY.items():
        inputs = {"description": "Add a visit at Week 10"} if task == "amendment_analysis" else {}
        run = study_fixture.run_task(task, actor=getattr(study_fixture, role), **inputs)
        assert run.status == "completed", (task, run.error_message)
        variants.append(ids | {"run_id": run.pk})

    def find_leaking_urls(role):
        names = [name for name, methods in ROUTES.items() if role in methods.get("get", "")]
        urls = list(dict.fromkeys(build_route_url(name, each) for name in names for each in variants))
        return [
            url
            for url, body in walk_links(study_fixture.create_client(role), urls)
            if BLINDED_VALUES.search(body)
        ]

    assert [url for role in ("dm", "pi", "crc", "monitor") for url in find_leaking_urls(role)] == []
    for name in (
        "participants:participant",
        "participants:api-participant",
        "participants:participants",
        "participants:participants-export",
    ):
        assert BLINDED_VALUES.search(
            send_and_roll_back(
                study_fixture.create_client("safety"), "get", build_route_url(name, variants[1])
            ).body
        )


def make_paired_participants(study_fixture):
    """Two participants who differ only in their arm, and an amendment that adds a visit to one arm."""
    arms = [Arm(arm_oid="ARM.A", name="Active"), Arm(arm_oid="ARM.P", name="Placebo")]
    trial = TrialFixture(
        study_fixture, [*helpers.make_trial_design(), *arms, make_week_visit(1, arms=["ARM.A"])]
    )
    rows = [
        f"TWIN-{arm[0]},101,{get_relative_date(-9)},{get_relative_date(-9)},{arm}"
        for arm in ("Active", "Placebo")
    ]
    dm = "\n".join(["USUBJID,SITEID,RFSTDTC,RFICDTC,ARM", *rows])
    import_tables(study_fixture, dm=dm, sv=f"USUBJID,VISIT,SVSTDTC\nTWIN-A,Week 1,{get_relative_date(-2)}")
    trial.publish_amendment(
        [make_week_visit(6, arms=["ARM.A"]), make_event_link("WEEK_6", "A"), make_week_visit(10)]
    )
    return trial, *Participant.objects.all()


def test_an_arms_own_visits_are_carried_out_but_tell_a_blinded_reader_nothing(study_fixture):
    trial, active, placebo = make_paired_participants(study_fixture)
    cutover = trial.run_cutover()
    assert [
        participant.assessments.filter(event_oid="SE.WEEK_6").count() for participant in (active, placebo)
    ] == [1, 0]
    assert "Week 6" in [row.name for row in trial.get_detail(active, study_fixture.safety).visits]

    def render_blinded_output(participant):
        dm, ids = (
            study_fixture.create_client(),
            {"study_id": study_fixture.study.pk, "participant_pk": participant.pk},
        )
        route_names = [
            n for n in ROUTES if "get" in ROUTES[n] and re.findall(r":(\w+)>", STUDY_ROUTES[n][0]) == [*ids]
        ]
        text = "".join(dm.get(build_route_url(name, ids)).text for name in route_names)
        trail = dm.get(study_fixture.build_url("studies:api-audit"), {"object": participant.pk}).json()[
            "results"
        ]
        text += str([(entry["action"], entry["before"], entry["after"], entry["detail"]) for entry in trail])
        text += str(list(participant.todos.values_list("text", "due_on")))
        text += cutover.moves.get(participant=participant).outcome
        return re.sub(r"TWIN-.|[\da-f-]{36}|\w{64}", "", text)

    assert render_blinded_output(active) == render_blinded_output(placebo)
    for participant in (active, placebo):
        response = study_fixture.create_api_client().post(
            study_fixture.build_url("participants:api-participant-visits", participant),
            {"event_oid": "SE.WEEK_6", "date": get_relative_date()},
        )
        assert response.status_code == 403


def test_an_open_label_cutover_shows_arms_until_the_study_is_blinded(study_fixture):
    Study.objects.update(config={"blinded": False})
    trial, active, _ = make_paired_participants(study_fixture)
    cutover, dm = trial.run_cutover(), study_fixture.create_client()
    assert "Week 6 is added" in cutover.moves.get(participant=active).outcome
    assert "Week 6 is added" in Todo.objects.get(participant=active).text
    Study.objects.update(config={"blinded": True})
    assert dm.get(cutover.get_absolute_url()).status_code == 404
    assert (
        "Week 6"
        not in dm.get(study_fixture.build_url("participants:todos")).text
        + dm.get(study_fixture.build_url("studies:audit"), {"object": "TWIN"}).text
    )
