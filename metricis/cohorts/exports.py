"""A cohort's participants as rows, and as a file."""

import zlib
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils.text import slugify

from metricis.audit.trail import log_event
from metricis.cohorts.engine import to_hex
from metricis.cohorts.models import Cohort, Export
from metricis.cohorts.services import PERMISSION, refresh_and_check, require_current_generation
from metricis.core.errors import ConflictError, PermissionDeniedError
from metricis.core.spreadsheets import build_download_response, iter_csv_chunks
from metricis.participants.bulk import iter_raw_rows
from metricis.participants.models import Participant
from metricis.studies.access import StudyAccess, get_study_access, lock_and_authorize
from metricis.studies.models import Study

FIELDS = ("status", "age", "sex", "race", "ethnicity", "country", "enrolled_on", "anchor_date", "end_date")


def get_export_columns(access: StudyAccess) -> dict[str, str]:
    """Map each column heading that `access` may view to its field."""
    named = {"participant_id": "identifier", "site": "site__code"}
    return named | {name: name for name in (*FIELDS, *["arm"] * access.can_view_arms)}


def list_member_rows(access: StudyAccess, keys: Sequence[str]) -> list[dict[str, Any]]:
    """The rows for `keys`, one page of a generation's participant keys."""
    columns = {"id": "id"} | get_export_columns(access)
    rows = Participant.objects.filter(study=access.study, pk__in=keys).values_list(*columns.values())
    return [dict(zip(columns, row, strict=True)) for row in rows]


def build_export(access: StudyAccess, cohort: Cohort) -> Export:
    """Build an unsaved `Export` with the CSV file."""
    generation, columns = require_current_generation(access, cohort), get_export_columns(access)
    members = set(generation.keys)
    participant_rows = iter_raw_rows(Participant.objects.filter(study=access.study), "id", *columns.values())
    rows = [row[1:] for row in participant_rows if to_hex(row[0]) in members]
    content = "".join(iter_csv_chunks([list(columns), *rows])).encode()
    return Export(
        generation=generation,
        filename=f"{slugify(cohort.name)[:100] or 'cohort'}.csv",
        packed=zlib.compress(content, 1),
        sha256=sha256(content).hexdigest(),
        has_arms=access.can_view_arms,
        created_by=access.user,
    )


def export_cohort(*, cohort: Cohort, actor: User, draft: Export | None = None) -> Export:
    """The file is made before the study is locked. `draft` is that file, if already made."""
    export = draft or build_export(get_study_access(cohort.study_id, actor, PERMISSION), cohort)
    with lock_and_authorize(cohort.study_id, actor, PERMISSION) as access:
        refresh_and_check(cohort)
        if require_current_generation(access, cohort).pk != export.generation_id:
            raise ConflictError(f"“{cohort}” was generated again meanwhile. Export it again.")
        export.save()
        log_event(cohort.study_id, actor, "cohort_export", cohort, data=_build_audit_data(export))
        return export


def _build_audit_data(export: Export) -> dict[str, Any]:
    return {"export": export.pk, "generation": export.generation_id, "file_sha256": export.sha256}


def list_exports(study: Study) -> QuerySet[Export]:
    return Export.objects.filter(generation__cohort__study=study, generation__cohort__deleted=False)


def download_export(*, export: Export, actor: User) -> StreamingHttpResponse:
    cohort = export.generation.cohort
    with lock_and_authorize(cohort.study_id, actor, PERMISSION) as access:
        if export.has_arms and not access.can_view_arms:
            raise PermissionDeniedError(
                "This file holds arms, and the study is now blinded. Export the cohort again."
            )
        log_event(cohort.study_id, actor, "cohort_download", cohort, data=_build_audit_data(export))
    return build_download_response(export.filename, [zlib.decompress(export.packed)])


def withdraw_export(*, export: Export, actor: User) -> None:
    cohort = export.generation.cohort
    with lock_and_authorize(cohort.study_id, actor, PERMISSION):
        log_event(cohort.study_id, actor, "cohort_export_withdraw", cohort, data=_build_audit_data(export))
        export.delete()
