"""Stores this release's data as a fixture: `python -m tests.stored.make`. Run it once for each release.

It writes a backup of a populated study, and a JSON manifest of the contents expected after
restoring it.
"""

import json
import tomllib
from pathlib import Path

import tests.benchmarks.installation  # noqa: F401

from django.contrib.auth.models import Permission
from django.core.management import call_command

from metricis.accounts.tokens import create_token
from metricis.audit.models import AuditEntry
from metricis.design.library import standard_form
from metricis.library.services import save_library_form
from metricis.participants.cutover.activation import activate_site
from metricis.participants.cutover.runs import preview_cutover, start_cutover
from metricis.studies.redaction import redact_entry
from tests.metricis.participants.helpers import (
    get_relative_date,
    import_tables,
    make_battery_swap,
    make_trial_design,
    publish_artifacts,
)
from tests.shared import ROOT
from tests.sitemap import (
    ROUTES,
    build_route_url,
    get_allowed_username,
    populate_route_records,
    send_and_roll_back,
)
from tests.stored.contents import count_rows, dump_designs
from tests.study_fixture import StudyFixture, get_or_create_user, run_jobs

study_fixture = StudyFixture()
publish_artifacts(study_fixture, make_trial_design())
ids = populate_route_records(study_fixture)
import_tables(
    study_fixture,
    dm=f"USUBJID,SITEID,RFSTDTC,RFICDTC,ARM\nS-1,101,{get_relative_date(-9)},{get_relative_date(-9)},Placebo",
    mh="USUBJID,MHTERM\nS-1,Asthma",
    cm="USUBJID,CMTRT\nS-1,Aspirin",
    ex=f"USUBJID,EXTRT,EXSTDTC\nS-1,Placebo,{get_relative_date(-9)}",
    ds=f"USUBJID,DSTERM,DSCAT,DSSTDTC\nS-1,Randomised,PROTOCOL MILESTONE,{get_relative_date(-9)}",
    vs="DOMAIN,USUBJID,VSTEST,VSORRES,VISIT\nVS,S-1,Pulse,72,Screening",
)
study_fixture.run_task("amendment_analysis", description="Add a visit at Week 6 with vital signs")
amended = publish_artifacts(study_fixture, make_battery_swap())
activate_site(
    site=study_fixture.site, version=amended, actor=study_fixture.dm, approved_on=get_relative_date()
)
start_cutover(cutover=preview_cutover(version=amended, actor=study_fixture.dm), actor=study_fixture.dm)
safety = study_fixture.create_api_client("safety")
safety.patch(
    f"/api/studies/{study_fixture.study.pk}/ai/oversight/settings/safety", {"expected_reactions": ["Rash"]}
)
run_jobs()
safety.post(
    study_fixture.build_url("oversight:api-finding-decide", ids["finding_id"]),
    {"verdict": "SUSAR_REQUIRED", "reason": "Agreed."},
)
study_fixture.dm.user_permissions.add(Permission.objects.get(codename="manage_library"))
save_library_form(actor=get_or_create_user("dm"), form=standard_form("Vital signs"), aliases=["Observations"])
create_token(user=study_fixture.dm, actor=study_fixture.dm)
added = AuditEntry.objects.get(action="site_create")
redact_entry(
    study=study_fixture.study, actor=study_fixture.dm, sequence=added.sequence, text="101", reason="A test."
)

# Background exports are temporary, so a backup does not hold them.
names = [name for name in ROUTES if "get" in ROUTES[name] and "background-export" not in name]
reads = [(get_allowed_username(name), build_route_url(name, ids)) for name in names]
reads = [
    (user, url)
    for user, url in reads
    if send_and_roll_back(study_fixture.create_client(user), "get", url).status_code == 200
]
release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
backup = Path(__file__).with_name(f"{release}.zip")
call_command("backup", backup)
expected = {"rows": count_rows(), "designs": dump_designs(), "reads": reads}
backup.with_suffix(".json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
