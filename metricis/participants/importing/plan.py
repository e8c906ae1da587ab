"""Compares a batch of participants in an extract with their stored rows. The preview and the import both
use it, and it writes nothing."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, timedelta
from typing import Any
from uuid import UUID, uuid4

from django.utils import timezone

from metricis.participants.bulk import iter_raw_rows
from metricis.participants.importing.changes import Action, BatchChanges, list_differences
from metricis.participants.importing.matching import (
    RowKeyFunction,
    build_clinical_key_functions,
    build_visit_key_functions,
    pair_rows,
)
from metricis.participants.importing.merge import RowMergeResult, Values, add_derived_values, merge_row
from metricis.participants.importing.source import ImportSource
from metricis.participants.models import ACTIVE_STATUSES, DataImport, Participant, StruckRecord
from metricis.participants.sdtm import subjects
from metricis.participants.sdtm.domains import BLANK_MARKERS, FINDINGS, SdtmRow
from metricis.participants.sdtm.findings import select_latest_values
from metricis.participants.sdtm.values import to_complete_date
from metricis.participants.tables import KINDS_BY_DOMAIN, MODELS, decode_values, get_row_values
from metricis.participants.version_history import VersionHistory

DEMOGRAPHIC_FIELDS = ("site_id", "age", "sex", "race", "ethnicity", "country")
RESULT_FIELDS = ("value", "unit", "number", "measured_on")


class BatchPlan:
    """`changes.counts` ignores arms, exposures and arm-specific visits if the study is blinded. Otherwise
    uploading a guess and reading "unchanged" would confirm it."""

    def __init__(
        self, upload: DataImport, source: ImportSource, history: VersionHistory, identifiers: Sequence[str]
    ) -> None:
        self.source, self.history, self.now = source, history, timezone.now()
        self.changes = BatchChanges(upload, {site.pk: code for code, site in source.sites.items()})
        participants = Participant.objects.filter(study=source.study, identifier__in=identifiers).order_by()
        self.people: dict[str, Values] = {}
        for row in participants.values():
            values: Values = dict(row)
            decoded = {
                "subject": row["identifier"],
                "edc_values": decode_values(Participant, row["edc_values"]),
            }
            self.people[row["identifier"]] = values | decoded
        identifiers_by_key = dict(iter_raw_rows(participants, "id", "identifier"))
        kinds = {KINDS_BY_DOMAIN[domain] for domain in source.domains} - {"participants"} | {"consents"}
        self.stored = {kind: _load_rows(kind, identifiers_by_key) for kind in kinds}
        self.struck: dict[tuple[str, str], list[Values]] = defaultdict(list)
        records = StruckRecord.objects.filter(study=source.study, identifier__in=identifiers)
        for key, name, kind, row_id, edc_row in records.filter(edc_row__isnull=False).values_list(
            "pk", "identifier", "kind", "row_id", "edc_row"
        ):
            reference = {
                "id": row_id,
                "subject": name,
                "struck_id": key,
                "edc_values": {},
                "is_manual": False,
            }
            self.struck[name, kind].append(decode_values(MODELS[kind], edc_row) | reference)
        self.single_visit_oids = {
            oid for oid, v in source.events.items() if v.type == "scheduled" and not v.repeat_every_days
        }
        self.blank_participant = get_row_values(Participant(created_at=self.now))
        for name in identifiers:
            tables = source.rows[name]
            if name in self.people or "DM" in tables:
                self._plan_subject(name, tables)

    def _count(self, domain: str, outcome: str, is_blinded: bool = False, row_count: int = 1) -> None:
        if is_blinded and self.source.hides_arms:
            if outcome == "missing":
                return
            outcome = "withheld"
        self.changes.counts[f"{domain} {outcome}"] += row_count

    def _is_blinded(self, domain: str, row: Values) -> bool:
        return domain == "EX" or (domain == "SV" and self.history.is_arm_specific(row["event_oid"]))

    def _plan_subject(self, name: str, tables: dict[str, list[SdtmRow]]) -> None:
        domains = [domain for domain in self.source.domains if domain != "DM"]
        paired = {d: self._pair_table(name, d, tables.get(d, [])) for d in domains if d not in FINDINGS}
        absent_visits = [row | row["edc_values"] for row in paired["SV"][2]] if "SV" in paired else []
        person = self._plan_participant(name, tables, absent_visits)
        for domain in domains:
            if domain in FINDINGS:
                self._plan_screening_values(domain, person, tables.get(domain, []))
            else:
                self._plan_table(domain, person, *paired[domain])

    def _compute_facts(
        self,
        old_facts: subjects.SubjectFacts,
        name: str,
        tables: dict[str, list[SdtmRow]],
        visits: list[Values],
    ) -> subjects.SubjectFacts:
        """DS speaks for a participant only if they are in this extract, and all their rows could be read."""
        facts = dict(old_facts)
        if "DM" in tables:
            facts |= subjects.extract_demographic_facts(tables["DM"][0])
            if facts.get("consented") or facts.get("collected"):
                facts.pop("enrolled", None)
        if "DS" in self.source.domains and ("DM" in tables or "DS" in tables):
            found = subjects.extract_disposition_facts(tables.get("DS", []), self.source.final_epochs)
            is_partial = ("DS", name) in self.source.unreadable
            facts |= {key: value for key, value in found.items() if value or not is_partial}
        if "SV" in tables:
            rows = [row for row in (*tables["SV"], *visits) if not self._is_blinded("SV", row)]
            dated = (row | {"start_date": to_complete_date(row.get("start", ""))} for row in rows)
            facts |= subjects.extract_visit_facts(dated, self.source.day_zero_oids)
        return facts

    def _plan_participant(self, name: str, tables: dict[str, list[SdtmRow]], visits: list[Values]) -> Values:
        """Returns the participant's row as it will be."""
        old, demographics = self.people.get(name), tables.get("DM", [{}])[0]
        if old and not demographics and "DM" in self.source.domains:
            self._plan_missing_participant(old)
        if old and not tables.keys() & {"DM", "DS", "SV"}:
            return old
        incoming: Values = subjects.extract_arms(demographics)
        incoming = {n: "" for n in subjects.ARM_FIELDS if old and old[n] in BLANK_MARKERS} | incoming
        old_facts = (old["edc_facts"] or subjects.infer_facts(old | old["edc_values"])) if old else {}
        facts = old_facts
        if not self.source.is_unblinded:
            facts = self._compute_facts(old_facts, name, tables, visits)
            incoming |= subjects.derive_participant_fields(facts)
            incoming |= {field: demographics[field] for field in DEMOGRAPHIC_FIELDS if field in demographics}
        if old is None:
            person = self._add_participant(name, incoming | {"edc_facts": facts})
        else:
            person = self._merge_participant(old, incoming, facts, is_in_dm=bool(demographics))
        self._plan_consent(person, subjects.get_consent_date(old_facts), subjects.get_consent_date(facts))
        return person

    def _plan_missing_participant(self, person: Values) -> None:
        if not (person["is_manual"] or self.source.is_unblinded):
            is_unreadable = ("DM", person["subject"]) in self.source.unreadable
            self.changes.add_missing_row("participants", person, False, is_unreadable)
            self._count("DM", "missing")

    def _add_participant(self, name: str, values: Values) -> Values:
        version = self.history.get_site_version(values["site_id"], values["enrolled_on"])
        keys = {"id": uuid4(), "identifier": name, "subject": name, "version_id": version and version.pk}
        person = self.blank_participant | keys | add_derived_values("participants", {}, values)
        self.people[name] = person
        self.changes.add_rows("participants", person, [person])
        self._count("DM", "new")
        return person

    def _merge_participant(self, old: Values, incoming: Values, facts: Values, *, is_in_dm: bool) -> Values:
        edc_values = dict(old["edc_values"])
        if edc_values.get("enrolled_on", "") is None and old["enrolled_on"] and incoming.get("enrolled_on"):
            # An extract shows only its earliest contact, so the earlier of the two dates is the enrolment.
            edc_values["enrolled_on"] = max(old["enrolled_on"], incoming["enrolled_on"])
            if incoming["enrolled_on"] == old["enrolled_on"]:
                del edc_values["enrolled_on"]
        merge = merge_row("participants", old, edc_values, incoming)
        outcome = self.changes.add_merge("participants", old, merge, edc_facts=facts)
        if outcome == "arms":
            outcome = "unchanged" if self.source.hides_arms else "changed"
        if is_in_dm or outcome == "changed":
            self._count("DM", outcome)
        values = merge.updates | merge.escalated | {"edc_facts": facts}
        person = old | add_derived_values("participants", old, values)
        if person["status"] in ACTIVE_STATUSES and old["status"] not in ACTIVE_STATUSES:
            self.changes.reinstated_identifiers.add(old["subject"])
        return person

    def _plan_consent(self, person: Values, previous: date | None, signed_on: date | None) -> None:
        """An extract has only the date of the first consent."""
        if signed_on is None and previous is None:
            return
        stored = self.stored["consents"].get(person["subject"], [])
        imported = next((row for row in stored if row["imported"] or not row["is_manual"]), None)
        version = self.history.get_site_version(person["site_id"], signed_on)
        if row := imported or next(
            (row for row in stored if signed_on and row["signed_on"] == signed_on), None
        ):
            merge = merge_row("consents", row, row["edc_values"], {"signed_on": signed_on})
            is_redated = row["imported"] and merge.updates.get("signed_on")
            columns: Values = {"version_id": version and version.pk} if is_redated else {}
            self.changes.add_merge("consents", row, merge, **columns)
        elif signed_on:
            values = {"signed_on": signed_on, "imported": True, "version_id": version and version.pk}
            self.changes.add_rows("consents", person, [values])

    def _pair_table(
        self, name: str, domain: str, rows: list[SdtmRow]
    ) -> tuple[list[tuple[SdtmRow, Values]], list[SdtmRow], list[Values]]:
        """Returns the pairs, the new rows, and the imported rows that the file lacks.

        A stored row is matched as the EDC last had it, and failing that as it was corrected.
        """
        kind, fields = KINDS_BY_DOMAIN[domain], self.source.fields[domain]
        stored = [*self.stored[kind].get(name, []), *self.struck.get((name, kind), [])]
        if self.source.is_unblinded:
            stored = [row for row in stored if self._is_blinded(domain, row)]
        pairs: list[tuple[SdtmRow, Values]] = []
        if rows and stored:
            key_functions: list[RowKeyFunction] = (
                build_visit_key_functions(self.single_visit_oids)
                if domain == "SV"
                else build_clinical_key_functions(fields, rows)
            )
            views = [(row, row | row["edc_values"]) for row in stored if not row["is_manual"]]
            views += [(row, row) for row in stored if row["is_manual"] or row["edc_values"]]
            candidates = [{n: view[n] for n in (*fields, "subject")} | {"row": row} for row, view in views]
            pairs, rows = pair_rows(rows, candidates, key_functions)
        paired_ids = {id(row) for _, row in pairs}
        unpaired = (row for row in stored if id(row) not in paired_ids)
        return pairs, rows, [row for row in unpaired if not (row["is_manual"] or "struck_id" in row)]

    def _plan_table(
        self,
        domain: str,
        person: Values,
        pairs: list[tuple[SdtmRow, Values]],
        added: list[SdtmRow],
        missing: list[Values],
    ) -> None:
        """A field that the file has no column for is left as it is."""
        kind, fields = KINDS_BY_DOMAIN[domain], self.source.fields[domain]
        if domain == "SV":
            for row in added:
                version = self.history.get_visit_version(
                    person["site_id"], person["version_id"], row.get("start_date")
                )
                row.update(version_id=version and version.pk, recorded_at=self.now)
        for is_blinded in (False, True):
            group = [row for row in added if self._is_blinded(domain, row) == is_blinded]
            self.changes.add_rows(kind, person, group, is_blinded)
            self._count(domain, "new", is_blinded, len(group))
        for row in missing:
            self._plan_missing_row(domain, row)
        for row, old in pairs:
            is_blinded = self._is_blinded(domain, row) or self._is_blinded(domain, old)
            outcome = self._merge_row(
                kind, old, {name: row[name] for name in fields if name in row}, is_blinded
            )
            self._count(domain, outcome, is_blinded)

    def _plan_missing_row(self, domain: str, row: Values) -> None:
        is_blinded, is_unreadable = (
            self._is_blinded(domain, row),
            (domain, row["subject"]) in self.source.unreadable,
        )
        self.changes.add_missing_row(KINDS_BY_DOMAIN[domain], row, is_blinded, is_unreadable)
        self._count(domain, "missing", is_blinded)

    def _merge_row(self, kind: str, old: Values, incoming: Values, is_blinded: bool) -> str:
        if not (old["edc_values"] or old["is_manual"]) and all(old[n] == v for n, v in incoming.items()):
            return "unchanged"
        if "struck_id" in old:
            changes = {name: value for name, value in incoming.items() if value != old[name]}
            if changes.keys() <= {"sequence"}:
                return "unchanged"
            note = "It was struck out here, and has since changed in the EDC."
            proposal = {"struck_id": old["struck_id"]}
            self.changes.add_question(
                kind, old, Action.CONFLICT, changes, is_blinded, note=note, proposal=proposal
            )
            return "changed"
        return self.changes.add_merge(
            kind, old, merge_row(kind, old, old["edc_values"], incoming), is_blinded
        )

    def _plan_screening_values(self, domain: str, person: Values, rows: list[SdtmRow]) -> None:
        """Each test has one imported row. The row of its name with the latest `created_at` is current."""
        kind, stored_by_name = "screening_values", defaultdict(list)
        for old in sorted(self.stored[kind].get(person["subject"], []), key=lambda row: row["created_at"]):
            if old["domain"] in ("", domain):
                stored_by_name[old["name"].casefold()].append(old)
        struck_by_name = {
            row["name"].casefold(): row for row in self.struck.get((person["subject"], kind), [])
        }
        added = []
        for row in select_latest_values(rows, person):
            stored, incoming = (
                stored_by_name.pop(row["name"].casefold(), []),
                {n: row[n] for n in RESULT_FIELDS},
            )
            imported = next((old for old in reversed(stored) if not old["is_manual"]), None)
            entered = stored[-1] if stored and stored[-1]["is_manual"] else None
            if imported is None and (struck := struck_by_name.get(row["name"].casefold())):
                self._count(domain, self._merge_row(kind, struck, incoming, False))
                continue
            if imported and all(incoming[n] == (imported | imported["edc_values"])[n] for n in RESULT_FIELDS):
                self._count(domain, "unchanged")
                continue
            is_conflict = entered is not None and _is_conflicting_result(entered, incoming)
            if imported is None:
                created_at = (
                    entered["created_at"] - timedelta(seconds=1) if entered and is_conflict else self.now
                )
                name = stored[0]["name"] if stored else row["name"]
                imported = row | {"id": uuid4(), "name": name, "domain": domain, "created_at": created_at}
                added.append(imported)
                self._count(domain, "new")
            elif (incoming["measured_on"] or date.max) < (imported["measured_on"] or date.min):
                note = "The file's latest result is older than the stored one."
                self.changes.add_question(kind, imported, Action.CONFLICT, incoming, note=note)
                self._count(domain, "changed")
                continue
            else:
                columns: Values = {"domain": domain} | (
                    {"created_at": self.now} if entered and not is_conflict else {}
                )
                self._count(
                    domain, self.changes.add_merge(kind, imported, RowMergeResult(incoming), **columns)
                )
            if entered and is_conflict:
                differences = list_differences(kind, entered, incoming)
                self.changes.add_question(
                    kind,
                    imported,
                    Action.CONFLICT,
                    {},
                    differences=differences,
                    proposal={"is_outranked": True},
                    label=imported["name"],
                )
        self.changes.add_rows(kind, person, added)
        for stored in stored_by_name.values():
            for old in (old for old in stored if old["domain"] == domain):
                self._plan_missing_row(domain, old)


def _is_conflicting_result(entered: Values, incoming: Values) -> bool:
    """Whether the result in the file differs from the one `entered` by hand, and is not a later one."""
    days = entered["measured_on"], incoming["measured_on"]
    return entered["value"].casefold() != incoming["value"].casefold() and not (
        all(days) and days[0] < days[1]
    )


def _load_rows(kind: str, identifiers_by_key: dict[Any, str]) -> dict[str, list[Values]]:
    """The stored rows of one table, by identifier. Keys are the driver's raw values."""
    model, rows_by_subject = MODELS[kind], defaultdict(list)
    omitted = {"study_id", "import_id", "recorded_at", "options"} | (
        {"created_at"} if kind != "screening_values" else set()
    )
    names = [field.attname for field in model._meta.concrete_fields if field.attname not in omitted]
    rows = model.objects.filter(participant__in=list(identifiers_by_key)).order_by()
    for values in iter_raw_rows(rows, *names):
        row = dict(zip(names, values, strict=True))
        row["subject"] = identifiers_by_key[row["participant_id"]]
        row["edc_values"] = decode_values(model, json.loads(row["edc_values"])) if row["edc_values"] else {}
        if "created_at" in row and timezone.is_naive(row["created_at"]):
            row["created_at"] = timezone.make_aware(row["created_at"], UTC)
        if kind == "consents":
            row["version_id"] = row["version_id"] and UUID(str(row["version_id"]))
        rows_by_subject[row["subject"]].append(row)
    return rows_by_subject
