"""Plans a protocol's forms, fits them to its text, and proposes them with their visits and edit checks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ai_assistant.tasks.ingestion import citations
from ai_assistant.tasks.ingestion.forms import conditions, criteria, placement, printed_content, safety
from ai_assistant.tasks.ingestion.forms.drugs import StatedDrug, fit_dosing
from ai_assistant.tasks.ingestion.forms.laboratory import fit_laboratory_forms
from ai_assistant.tasks.ingestion.forms.linking import SectionLinker
from ai_assistant.tasks.ingestion.forms.plan import MarkedVisit, PlannedForm, UnitLibraryEntry
from ai_assistant.tasks.ingestion.forms.proposals import (
    LIBRARY_LOCATOR,
    cite_row,
    propose_form,
    propose_rules,
)
from ai_assistant.tasks.ingestion.forms.rows import RowPlanner
from ai_assistant.tasks.ingestion.forms.time_points import fit_time_points
from documents.reading.facts.passages import Passage, ProtocolText, convert_note
from documents.reading.model import ExtractedSchedule, Reading, ScheduleActivity
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.checks.sources import MARKED_FORMS_LOCATOR, MARKED_ROW_PREFIX
from metricis.design.formatting import format_list
from metricis.design.oids import OidGenerator
from metricis.design.proposals import Proposal, RiskFlag, SourceCitation

COMMON_EVENT_NAME = "Logs"
MAX_NAMES_LISTED = 40


@dataclass
class FormBuild:
    forms: list[PlannedForm]
    proposals: list[Proposal]
    flags: list[RiskFlag]


@dataclass
class FormBuilder:
    reading: Reading
    protocol: ProtocolText
    facts: Sequence[Proposal]
    drugs: list[StatedDrug]
    oids: OidGenerator
    document_id: str | None
    schedule_document_id: str | None

    def build_proposals(
        self,
        visits: Sequence[Proposal],
        marked_visits: Sequence[MarkedVisit],
        unit_library: Sequence[UnitLibraryEntry],
    ) -> FormBuild:
        """`visits` have no forms yet, and line up with `marked_visits`."""
        planner = RowPlanner(
            SectionLinker(self.protocol), unit_library, [each.drug.name for each in self.drugs]
        )
        forms = planner.plan_forms(self.reading.schedules)
        schedules = self.reading.schedules
        owners: list[ExtractedSchedule | ScheduleActivity] = [
            *schedules,
            *(row for schedule in schedules for row in schedule.activities),
        ]
        notes = list({note.text: convert_note(note) for owner in owners for note in owner.notes}.values())
        fit_laboratory_forms(forms, self.protocol, notes)
        has_sex_field = not any(form.unit_entry and "demographics" in form.entry_keys for form in forms)
        for form in forms:
            form.oid = self.oids.generate(FormDef, form.draft.name)
            if not form.unit_entry:
                self._fit_form(form, notes)
                conditions.fit_participant_condition(form, has_sex_field)
                conditions.fit_field_visits(form, marked_visits)
                if "visit" in form.entry_keys:
                    placement.add_reminder_questions(form, planner.reminder_rows, marked_visits)
        refs = placement.build_form_refs(forms, marked_visits)
        criteria.add_criterion_warnings(forms, self.facts, _find_screening_visits(marked_visits, refs))
        form_proposals = [
            propose_form(f, self.protocol, self.document_id, self.schedule_document_id) for f in forms
        ]
        for form, proposal in zip(forms, form_proposals, strict=True):
            if "visit" in form.entry_keys:
                proposal.sources[-1:-1] = [
                    s for row in planner.reminder_rows for s in cite_row(row, self.schedule_document_id)
                ]
        names = {form.oid: form.draft.name for form in forms}
        shared_rows = {id(row) for row in planner.reminder_rows} | {
            id(row)
            for form in forms
            if placement.is_common_form(form)
            or "visit" in form.entry_keys
            or len({r.name for r in form.rows}) > 1
            for row in form.rows
        }
        proposals = [
            *(
                _add_form_refs(
                    visit, refs[marked.visit.oid], names, [r for r, _ in marked.marks if id(r) in shared_rows]
                )
                for visit, marked in zip(visits, marked_visits, strict=True)
            ),
            *self._propose_common_event(forms, len(visits)),
            *form_proposals,
            *(rule for form in forms for rule in propose_rules(form, self.oids)),
        ]
        return FormBuild(forms, proposals, self._flag_rows(planner))

    def _fit_form(self, form: PlannedForm, notes: list[Passage]) -> None:
        keys = form.entry_keys
        if not keys:
            printed_content.fill_stub(form)
        elif form.draft.domain == "VS":
            safety.fit_vital_signs(form)
        elif "adverse_events" in keys:
            safety.fit_adverse_events(form, self.protocol, notes)
        elif "ecg" in keys:
            safety.fit_ecg(form)
        elif "physical_exam" in keys:
            safety.fit_physical_exam(form)
        elif "randomisation" in keys:
            printed_content.fit_randomisation(form, self.protocol)
        elif "eligibility" in keys:
            criteria.fit_checklist(form, [criterion for criterion, _ in criteria.list_criteria(self.facts)])
        elif "dosing" in keys:
            title = self.reading.facts.title.text if self.reading.facts.title else ""
            fit_dosing(form, self.drugs, bool(re.search("(?i)blind|mask|placebo", title + form.row_text)))
        printed_content.fit_printed_scale(form)
        fit_time_points(form)

    def _propose_common_event(self, forms: Sequence[PlannedForm], visit_count: int) -> list[Proposal]:
        refs = [
            FormRef(form_oid=form.oid, mandatory=False) for form in forms if placement.is_common_form(form)
        ]
        if not refs:
            return []
        event = StudyEventDef(
            event_oid=self.oids.generate(StudyEventDef, COMMON_EVENT_NAME),
            name=COMMON_EVENT_NAME,
            type="common",
            mandatory=False,
            order=visit_count + 1,
            forms=refs,
        )
        rationale = "Holds the logs, and the other forms that are filled in whenever the need arises."
        return [
            Proposal(
                event,
                rationale,
                citations.HIGH_CONFIDENCE,
                [SourceCitation(locator=f"{LIBRARY_LOCATOR}: Logs")],
            )
        ]

    def _flag_rows(self, planner: RowPlanner) -> list[RiskFlag]:
        groups = {
            "have no data of their own, so each is one question on the visit form": planner.reminder_rows,
            "have nothing to collect, so they have no form": planner.ignored_rows,
        }
        flags = []
        for outcome, rows in groups.items():
            if names := list(dict.fromkeys(f"“{row.name[:200]}”" for row in rows)):
                message = f"These rows {outcome}: {format_list(names, MAX_NAMES_LISTED)}."
                source = cite_row(rows[0], self.schedule_document_id)[0]
                flags.append(
                    RiskFlag(code="rows_without_form", message=message, severity="info", source=source)
                )
        return flags


def is_log_event(proposal: Proposal) -> bool:
    """Whether it is the common event that holds the logs, which is no column of the schedule."""
    return isinstance(proposal.artifact, StudyEventDef) and any(
        source.locator.startswith(LIBRARY_LOCATOR) for source in proposal.sources[:1]
    )


def _find_screening_visits(visits: Sequence[MarkedVisit], refs: dict[str, list[FormRef]]) -> dict[str, str]:
    """For each form, the first visit that collects it, if that is a screening visit."""
    found: dict[str, str] = {}
    for index, visit in enumerate(each.visit for each in visits):
        is_screening = re.search("(?i)screen|enrol", f"{visit.name} {visit.period}")
        if is_screening or not index or (visit.target_day is not None and visit.target_day < 0):
            found = {ref.form_oid: visit.oid for ref in refs[visit.oid]} | found
    return found


def _add_form_refs(
    proposal: Proposal, visit_refs: list[FormRef], names: dict[str, str], shared_rows: list[ScheduleActivity]
) -> Proposal:
    lines = [names[ref.form_oid] for ref in visit_refs]
    lines += [MARKED_ROW_PREFIX + " ".join((row.place.quote or row.name).split()) for row in shared_rows]
    quote = "\n".join(lines)[:20_000]
    marked = proposal.sources[0].model_copy(update={"locator": MARKED_FORMS_LOCATOR, "quote": quote})
    return replace(
        proposal,
        artifact=proposal.artifact.model_copy(update={"forms": visit_refs}),
        sources=[*proposal.sources, *[marked] * bool(visit_refs)],
    )
