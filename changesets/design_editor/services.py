"""Edits made on the design pages. Like every change, they become a ChangeSet."""

from collections.abc import Iterable

from django.contrib.auth.models import User

from changesets.models import ChangeSet
from changesets.services import create_changeset
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.formatting import format_count
from metricis.design.models import get_working_design
from metricis.design.proposals import Proposal, ProposalSet
from metricis.studies.access import lock_and_authorize
from metricis.studies.models import Study


def propose_marks(
    *, study: Study, actor: User, marks: Iterable[tuple[str, str, bool]], reason: str = ""
) -> ChangeSet:
    """Each mark is a visit's OID, a form's OID, and whether the form should be at that visit."""
    with lock_and_authorize(study.pk, actor, "manage_study_design"):
        design = get_working_design(study)
        changed: dict[str, StudyEventDef] = {}
        for event_oid, form_oid, is_scheduled in marks:
            visit = changed.get(event_oid) or design.get(StudyEventDef, event_oid)
            if visit is None or design.get(FormDef, form_oid) is None:
                raise ConflictError(
                    "A visit or form has left the design since you opened the grid. Reload it."
                )
            others = [ref for ref in visit.forms if ref.form_oid != form_oid]
            if is_scheduled == (len(others) == len(visit.forms)):
                forms = [*others, FormRef(form_oid=form_oid)] if is_scheduled else others
                changed[event_oid] = visit.model_copy(update={"forms": forms})
        if not changed:
            raise InvalidInputError("Nothing would change. Click a cell to add or remove a form at a visit.")
        rationale = reason or "Changed by hand in the schedule grid."
        return create_changeset(
            study=study,
            actor=actor,
            title=f"Change the forms of {format_count(len(changed), 'visit')}",
            proposed=ProposalSet(
                [Proposal(v, rationale, origin="person") for v in changed.values()], rationale
            ),
            base=design,
        )
