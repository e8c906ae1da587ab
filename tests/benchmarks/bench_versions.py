"""The cost of a study's history: the same pages with 2 and with 50 versions of a 300-form design.

Each study is measured in a new process. Every version changes a form and a visit, and goes live at 20 sites.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from statistics import median

from tests.benchmarks.report import report_metric

VERSION_COUNTS = (2, 50)
FORM_COUNT, FIELDS_PER_FORM, FORMS_PER_VISIT = 300, 12, 40
REPEAT_COUNT = 15
MAX_RATIO = 1.5


def build_study(version_count):
    """Returns the study's page URLs. Later versions are inserted directly, with no ChangeSet."""
    from dataclasses import replace

    from django.utils import timezone

    from metricis.design.artifacts.forms import FormDef, FormField
    from metricis.design.artifacts.schedule import FormRef, StudyEventDef
    from metricis.design.content import ArtifactEntry
    from metricis.design.services import get_or_create_draft, write_draft
    from metricis.participants.models import SiteActivation
    from tests.benchmarks.large_study import build_design, populate_study
    from tests.study_fixture import StudyFixture

    study_fixture = StudyFixture(f"{version_count} versions")
    study, actor = study_fixture.study, study_fixture.dm
    forms = [
        FormDef(
            form_oid=f"F.N{n}",
            name=f"Form {n}",
            fields=[FormField(name=f"N{n}Q{q}", label=f"Question {q}") for q in range(FIELDS_PER_FORM)],
        )
        for n in range(FORM_COUNT)
    ]
    artifacts = [*build_design(), *forms]
    for index, artifact in enumerate(artifacts):
        if isinstance(artifact, StudyEventDef):
            refs = [FormRef(form_oid=form.oid) for form in forms[13 * index :][:FORMS_PER_VISIT]]
            artifacts[index] = artifact.model_copy(update={"forms": [*artifact.forms, *refs]})
    changed = [ArtifactEntry(a, str(uuid.uuid4()), "dm", str(uuid.uuid4())) for a in artifacts]
    for number in range(1, version_count + 1):
        draft = get_or_create_draft(study=study, actor=actor)
        write_draft(draft=draft, put=changed, remove=[], authors=[actor.pk])
        version = study_fixture.publish_version(draft)
        if number == 1:
            populate_study(study_fixture, 1000, sites=20, clinical=False)
        else:
            SiteActivation.objects.bulk_create(
                SiteActivation(site=site, version=version, live_on=timezone.now().date())
                for site in study.sites.all()
            )
        changed = [
            replace(entry, artifact=entry.artifact.model_copy(update={"name": f"Revision {number}"}))
            for entry in (version.artifacts[1 + number % 19], version.artifacts[-number])
        ]
    study.participants.update(version=version)
    participant = study.participants.filter(status="on_study").first()
    return {
        "Participant list": study_fixture.build_url("participants:participants"),
        "Participant": study_fixture.build_url("participants:participant", participant),
        "Participant list (API)": study_fixture.build_url("participants:api-participants"),
        "Design": study_fixture.build_url("design_editor:design"),
        "Newest version": version.get_absolute_url(),
    }


def measure_pages(urls):
    """CPU seconds of each page's first and median request, and the process's peak memory in MB."""
    import django

    django.setup()
    from django.conf import settings

    from tests.study_fixture import create_signed_in_client

    settings.ALLOWED_HOSTS.append("testserver")
    client, seconds = create_signed_in_client("dm"), {}
    client.get("/")
    for name, url in urls.items():
        samples = []
        for _ in range(REPEAT_COUNT):
            start = time.process_time()
            assert client.get(url).status_code == 200, url
            samples.append(time.process_time() - start)
        seconds[name] = {"first": samples[0], "median": median(samples)}
    return {"seconds": seconds, "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def run_step(*arguments):
    command = [sys.executable, "-m", __spec__.name, *arguments]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def report_results():
    with tempfile.TemporaryDirectory() as directory:
        os.environ["DATABASE_URL"] = f"sqlite:///{directory}/versions.sqlite3"
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
        few, many = (run_step("measure", json.dumps(run_step("build", str(n)))) for n in VERSION_COUNTS)
    for name, seconds in many["seconds"].items():
        baseline = few["seconds"][name]["median"]
        report_metric(f"{name}, 2 versions", 1000 * baseline, "ms CPU")
        report_metric(f"{name}, 50 versions to 2", seconds["median"] / baseline, "times", at_most=MAX_RATIO)
    first_few, first_many = (sum(s["first"] for s in result["seconds"].values()) for result in (few, many))
    report_metric("First requests, 50 versions to 2", first_many / first_few, "times", at_most=MAX_RATIO)
    report_metric("Peak memory, 2 versions", few["megabytes"], "MB")
    report_metric(
        "Peak memory, 50 versions to 2", many["megabytes"] / few["megabytes"], "times", at_most=MAX_RATIO
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["build", version_count]:
            import django
            from django.core.management import call_command

            django.setup()
            call_command("migrate", verbosity=0)
            print(json.dumps(build_study(int(version_count))))
        case ["measure", urls]:
            print(json.dumps(measure_pages(json.loads(urls))))
        case _:
            report_results()
