import pytest
from django.contrib.auth.models import Permission
from django.core.files.uploadedfile import SimpleUploadedFile

from metricis.audit.models import AuditEntry
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.models import get_working_design
from metricis.library.models import LibraryForm
from tests.study_fixture import StudyFixture

FORMS = "/api/library/forms"
FIELD = {"name": "GRIP", "label": "Grip force", "data_type": "float"}
BODY = {
    "form": {"name": "Hand dynamometry", "fields": [FIELD]},
    "rules": [
        {"name": "Plausible", "expression": "[GRIP] < 100", "message": "Check it.", "severity": "warning"}
    ],
    "aliases": ["Squeeze test"],
}
DICTIONARY = (
    '"Variable / Field Name","Form Name","Field Type","Field '
    'Label","Branching Logic (Show field only if...)"\n'
    "record_id,intake,text,Record,\nsmoker,intake,yesno,Smoker,\npacks,habits,text,Packs,[smoker] = '1'\n"
)


@pytest.fixture
def librarian(study_fixture):
    study_fixture.dm.user_permissions.add(Permission.objects.get(codename="manage_library"))
    return study_fixture.create_api_client("dm")


def test_writing_needs_the_permission_and_reading_a_designing_role(study_fixture):
    assert study_fixture.create_api_client("dm").post(FORMS, BODY).status_code == 403
    assert study_fixture.create_api_client("dm").get(FORMS).status_code == 200
    assert study_fixture.create_api_client("crc").get(FORMS).status_code == 403
    assert study_fixture.create_client("crc").get("/library/").status_code == 403


def test_each_change_is_a_version_and_an_audit_entry(librarian, study_fixture):
    first = librarian.post(FORMS, BODY).json()
    assert librarian.post(FORMS, BODY).json()["version"] == 1
    changed = BODY | {"form": {"name": "hand dynamometry", "fields": [FIELD | {"unit": "kg"}]}}
    assert librarian.post(FORMS, changed).json()["version"] == 2
    versions = librarian.get(f"{FORMS}/{first['id']}/versions").json()["results"]
    assert [version["form"]["fields"][0]["unit"] for version in versions] == ["kg", ""]
    assert AuditEntry.objects.filter(action="library_form_save").count() == 2
    assert "Grip force" in study_fixture.create_client("dm").get(f"/library/{first['id']}/").text


def test_a_name_matches_one_form_and_a_check_must_be_valid(librarian):
    librarian.post(FORMS, BODY)
    assert librarian.post(FORMS, {"form": {"name": "Squeeze tests", "fields": [FIELD]}}).status_code == 409
    broken = BODY | {"rules": [{"name": "Broken", "expression": "[GRIP] <"}]}
    assert librarian.post(FORMS, broken).status_code == 400


def test_a_redcap_dictionary_is_imported_and_what_is_left_out_is_named(librarian):
    file = SimpleUploadedFile("dictionary.csv", DICTIONARY.encode())
    result = librarian.post("/api/library/imports", {"file": file}, format="multipart").json()
    assert [saved["name"].lower() for saved in result["saved"]] == ["intake", "habits"]
    assert "packs" in result["notes"][0]


def ingest_row(study_fixture, row_name):
    rows = [row_name, "Informed consent", "ECG", "Vital signs", "Urinalysis"]
    content = "Activity,Day 1,Week 4,Week 8\n" + "".join(f"{row},X,X,X\n" for row in rows)
    document = study_fixture.upload_document(content.encode(), "soa.csv")
    run = study_fixture.run_task("protocol_ingestion", protocol_document_id=document.pk)
    assert run.output_changeset, run.error_message
    study_fixture.apply_changeset(run.output_changeset)
    design = get_working_design(study_fixture.study)
    form = next(form for form in design.forms if form.name == row_name)
    return form, [rule.expression for rule in design.all(Rule) if rule.form_oid == form.oid]


def test_a_library_form_fills_its_row_in_the_next_study_until_it_is_retired(librarian, study_fixture):
    saved = librarian.post(FORMS, BODY).json()
    form, expressions = ingest_row(study_fixture, "Squeeze test")
    assert ([field.name for field in form.fields], form.stub) == (["GRIP"], False)
    assert "[GRIP] < 100" in expressions

    librarian.post(f"{FORMS}/{saved['id']}/retire", {"reason": "Replaced."})
    form, _ = ingest_row(StudyFixture("Study two"), "Squeeze test")
    assert "GRIP" not in [field.name for field in form.fields]


def test_a_study_form_is_saved_and_fills_another(librarian, study_fixture):
    study_fixture.apply_changeset()
    url = f"{study_fixture.build_url('design_editor:form-to-library')}?oid=F.VITALS"
    assert study_fixture.create_client("dm").post(url).url == LibraryForm.objects.get().get_absolute_url()

    values = {
        "form_oid": "F.VITALS",
        "library_form_id": librarian.post(FORMS, BODY).json()["id"],
        "apply": True,
    }
    assert librarian.post(study_fixture.build_url("design_editor:api-form-fill"), values).status_code == 201
    design = get_working_design(study_fixture.study)
    assert [field.name for field in design.get(FormDef, "F.VITALS").fields] == ["GRIP"]
    assert [rule.form_oid for rule in design.all(Rule)] == ["F.VITALS"]
