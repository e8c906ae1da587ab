"""Helpers that set up a study for the battery, linking and consent tasks and read their proposals."""

from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import EligibilityCriterion
from tests.study_fixture import build_visit


def apply_schedule(study_fixture, rows, days=(-7, 0, 14, 84), criterion=None, **values):
    """Applies a design with a form for each of `rows`, which maps a name to the days that mark it."""
    rows = {"Vital signs": days} | rows
    forms = [FormDef(form_oid=f"F.{n}", name=name, stub=True) for n, name in enumerate(rows)]
    visits = [
        build_visit(f"Day {day}", day, *(form.oid for form in forms if day in rows[form.name]), **values)
        for day in days
    ]
    criteria = [
        EligibilityCriterion(criterion_oid="IE.1", name="Age", kind="inclusion", text=criterion or "")
    ]
    return study_fixture.apply_changeset(
        study_fixture.propose_changeset([*visits, *forms, *criteria[: bool(criterion)]])
    )


def ingest_protocol(study_fixture, content=None):
    protocol = study_fixture.upload_document(content)
    study_fixture.apply_changeset(
        study_fixture.run_task("protocol_ingestion", protocol_document_id=protocol.pk).output_changeset
    )
    return protocol


def list_run_items(run, artifact_type=None):
    assert run.status == "completed", run.error_message
    assert run.output_changeset.validation_status != "failed", run.output_changeset.validation_results
    return [item for item in run.output_changeset.items.all() if artifact_type in (None, item.artifact_type)]


def list_flag_messages(run, code):
    return [flag["message"] for flag in run.output_changeset.risk_flags if flag["code"] == code]


def join_question_texts(item):
    return " ".join(question["text"] for question in item.questions)


def list_module_codes(item):
    return [module.code for module in item.after.modules]
