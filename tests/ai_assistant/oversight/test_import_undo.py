"""Which rows of the assistant keep a participant whose import is undone."""

from ai_assistant.oversight.models import ChecklistAnswer
from metricis.participants.importing.services import undo_import
from metricis.participants.models import DataImport
from tests.ai_assistant.oversight.helpers import create_impact_report
from tests.metricis.participants.helpers import import_tables


def test_a_checklist_answer_keeps_a_participant_and_an_impact_row_does_not(study_fixture):
    import_tables(study_fixture, dm="USUBJID,SITEID\nA-1,101\nA-2,101")
    report, participants = create_impact_report(study_fixture), study_fixture.study.participants
    for participant in participants.all():
        report.rows.create(participant=participant, identifier=participant.identifier)
    ChecklistAnswer.objects.create(participant=participants.get(identifier="A-2"), answer=True)
    undo_import(upload=DataImport.objects.get(), actor=study_fixture.dm, reason="Wrong study.")
    for rows in (participants, report.rows):
        assert list(rows.values_list("identifier", flat=True)) == ["A-2"]
