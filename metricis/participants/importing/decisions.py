"""A user's decisions on what an import held back: conflicts, less serious values and missing rows."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.participants.assessment_queue import sync_queues
from metricis.participants.bulk import iter_batches, sleep_between_batches, update_rows
from metricis.participants.importing.changes import Action, State, build_update
from metricis.participants.importing.merge import Values, merge_row, normalize_status
from metricis.participants.importing.visit_dates import move_assessments_with_visits
from metricis.participants.models import ImportChange, StruckRecord
from metricis.participants.sdtm import subjects
from metricis.participants.services import striking
from metricis.participants.services.editing import ParticipantEdit
from metricis.participants.tables import MODELS, decode_values, get_row_values
from metricis.participants.version_history import VersionHistory
from metricis.studies.access import StudyAccess, get_study_access, lock_and_authorize
from metricis.studies.models import Study

PERMISSION = "use_imports"
BATCH_SIZE = 20


def list_open_changes(access: StudyAccess) -> QuerySet[ImportChange]:
    """Those that `access` may decide. The unblinded role decides only what reveals an arm."""
    changes = ImportChange.objects.visible_to(access).filter(state=State.OPEN)
    return changes if access.can("import_participants") else changes.filter(is_blinded=True)


def list_routine_missing_rows(access: StudyAccess) -> QuerySet[ImportChange]:
    """The missing rows that may be struck out together: no participant, and no serious event."""
    changes = list_open_changes(access).filter(action=Action.MISSING, is_serious=False, note="")
    return changes.exclude(kind="participants")


def decide_changes(
    *, study: Study, actor: User, change_ids: Sequence[UUID], accept: bool, reason: str
) -> int:
    """With `accept` the file is followed: its values are written, and a row that it lacks is struck out.
    Otherwise the stored record is kept. Returns the number of changes decided."""
    access, change_ids = get_study_access(study.pk, actor, PERMISSION), list(dict.fromkeys(change_ids))
    if not change_ids:
        raise InvalidInputError("Select at least one change.")
    if not reason.strip():
        raise InvalidInputError("Give the reason for the decision.")
    open_ids = set(list_open_changes(access).values_list("pk", flat=True))
    if not open_ids.issuperset(change_ids):
        raise ConflictError("A selected change is no longer open. Check the list, and decide again.")
    for index, keys in enumerate(iter_batches(change_ids, BATCH_SIZE)):
        if index:
            sleep_between_batches()
        with lock_and_authorize(study.pk, actor, PERMISSION) as access:
            history, kinds, identifiers = VersionHistory(access.study), set(), set()
            for key in keys:
                # Striking out a participant closes their other changes.
                if change := list_open_changes(access).filter(pk=key).first():
                    _decide_change(access, history, change, accept, reason)
                    kinds.add(change.kind)
                    identifiers.add(change.identifier)
            sync_queues(history, access.study.participants.filter(identifier__in=identifiers), actor)
            if kinds:
                striking.send_record_changed(access, *kinds)
    return len(change_ids)


def load_row(kind: str, row_id: str) -> Values | None:
    """The stored row, with its merge base decoded."""
    if row := MODELS[kind].objects.filter(pk=row_id).first():
        return get_row_values(row) | {"edc_values": decode_values(MODELS[kind], row.edc_values)}
    return None


def _write_values(kind: str, row: Values, values: Values, edc_values: Values) -> Values | None:
    """Returns the journal entry, or None if nothing differs."""
    update, journal = build_update(kind, row, values, edc_values)
    update_rows(MODELS[kind], [update] if update else [])
    return journal or None


def _decide_change(
    access: StudyAccess, history: VersionHistory, change: ImportChange, accept: bool, reason: str
) -> None:
    participant = access.study.participants.select_related("site").get(identifier=change.identifier)
    edit, proposal = ParticipantEdit(access, participant, history), change.proposal or {}
    if change.action == Action.MISSING:
        change.journal = _strike_missing_row(edit, change, reason) if accept else _keep_missing_row(change)
    elif "struck_id" in proposal:
        _decide_struck_row(access, change, accept, reason)
    elif row := load_row(change.kind, change.row_id):
        change.journal = _decide_values(change, row, accept)
        if change.journal and change.kind == "visits":
            move_assessments_with_visits(access, history, {change.row_id: change.journal})
        if accept and proposal["file"].get("status") == subjects.ACTIVE:
            edit.sync_queue(reissue=True)
    change.state = State.ACCEPTED if accept else State.REJECTED
    change.save()
    before, after = ({d["field"]: d[side] for d in change.differences or ()} for side in ("stored", "file"))
    decision = {
        "record": change.kind,
        "label": change.label,
        "change": change.action,
        "decision": change.state,
    }
    detail: dict[str, Any] = {"reason": reason, "data": decision | {"import": change.data_import_id}}
    if accept != bool(proposal.get("is_written")):
        detail |= {"before": before, "after": after} if accept else {"before": after, "after": before}
    else:
        detail["data"] |= {"stored": before, "file": after}
    if change.is_blinded:
        log_event(
            access.study.pk, access.user, "import_decide", access.study, blinded={change.identifier: detail}
        )
    else:
        edit.log("import_decide", **detail)


def _decide_values(change: ImportChange, row: Values, accept: bool) -> Values | None:
    proposal: Any = change.proposal
    if proposal.get("is_outranked"):
        return _write_values(
            change.kind, row, {"created_at": timezone.now()} if accept else {}, row["edc_values"]
        )
    stored, incoming = (decode_values(MODELS[change.kind], proposal[side]) for side in ("stored", "file"))
    stored, current = normalize_status(stored), normalize_status({name: row[name] for name in incoming})
    if current not in (stored, incoming):
        if accept:
            raise ConflictError(
                f"{change.identifier}'s record has been corrected since the import. "
                "Keep it, or import the files again to compare them."
            )
        stored = current
    other_bases = {name: value for name, value in row["edc_values"].items() if name not in incoming}
    if accept:
        return _write_values(change.kind, row, incoming, other_bases)
    return _write_values(change.kind, row, stored, other_bases | incoming)


def _decide_struck_row(access: StudyAccess, change: ImportChange, accept: bool, reason: str) -> None:
    proposal: Any = change.proposal
    if (record := StruckRecord.objects.filter(pk=proposal["struck_id"]).first()) is None:
        return
    if not accept:
        record.edc_row = (record.edc_row or {}) | proposal["file"]
        record.save()
        return
    striking.reinsert_record(access, record, reason)
    if row := load_row(change.kind, change.row_id):
        incoming = decode_values(MODELS[change.kind], proposal["file"])
        _write_values(
            change.kind, row, incoming, {n: v for n, v in row["edc_values"].items() if n not in incoming}
        )


def _keep_missing_row(change: ImportChange) -> Values | None:
    """The row then counts as entered by hand, so later imports do not list it again."""
    if row := load_row(change.kind, change.row_id):
        return _write_values(change.kind, row, {"is_manual": True}, row["edc_values"])
    return None


def _strike_missing_row(edit: ParticipantEdit, change: ImportChange, reason: str) -> Values | None:
    if (row := MODELS[change.kind].objects.filter(pk=change.row_id).first()) is None:
        return None
    journal = {"struck_id": striking.remove_record(edit, row, reason, is_in_edc=False).pk}
    if change.kind in ("dispositions", "visits"):
        return journal | {"participant": _retract_facts(edit, row, reason)}
    return journal


def _retract_facts(edit: ParticipantEdit, struck: Any, reason: str) -> Values | None:
    """Takes back the ending, or the start date, that the participant had from the `struck` row."""
    person = load_row("participants", str(edit.participant.pk))
    assert person is not None
    facts = dict(person["edc_facts"] or subjects.infer_facts(person | person["edc_values"]))
    if hasattr(struck, "event_oid"):
        if struck.event_oid == edit.version_history.get_schedule(edit.participant).day_zero:
            facts["day_zero"] = ""
    else:
        term = struck.coded_term or struck.term
        for name in ("ending", "last_event"):
            if facts.get(name) and facts[name][0] == term[:200] and facts[name][1][:10] == struck.start[:10]:
                facts[name] = None
        facts["ds_death"] = bool(facts.get("ds_death") and not subjects.DEATH.search(term))
    merge = merge_row("participants", person, person["edc_values"], subjects.derive_participant_fields(facts))
    values = merge.updates | merge.downgrades | {"edc_facts": facts}
    journal = _write_values("participants", person, values, merge.edc_values)
    if journal and (names := journal["after"].keys() - {"edc_facts"}):
        before, after = ({name: journal[side][name] for name in names} for side in ("before", "after"))
        edit.log("participant_update", before=before, after=after, reason=reason)
        edit.sync_queue(reissue="status" in names)
        edit.send_data_changed("participants")
    return journal and journal | {"row_id": person["id"]}
