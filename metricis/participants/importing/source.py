"""Validates an extract as a whole, and groups its rows by participant. It writes nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

from metricis.core.errors import InvalidInputError
from metricis.participants.bulk import list_insertable_fields
from metricis.participants.models import StruckRecord, Visit
from metricis.participants.sdtm import subjects
from metricis.participants.sdtm.domains import FINDINGS, SdtmExtract, SdtmRow, SdtmRowProblem
from metricis.participants.sdtm.findings import assign_test_names
from metricis.participants.sdtm.values import to_complete_date, to_site_time
from metricis.participants.sdtm.visit_names import SourceVisit, match_visits, sort_source_visits
from metricis.participants.tables import KINDS_BY_DOMAIN, MODELS
from metricis.participants.version_history import VersionHistory
from metricis.studies.models import Site, Study

MAX_PROBLEMS_LISTED = 1000
MAX_SITES = MAX_VISIT_NAMES = 2000
BATCH_PARTICIPANTS, BATCH_ROWS = 200, 2500
"""The limits of one transaction, which keep other writers' wait for SQLite's lock well under a second."""
UNBLINDED_DOMAINS = ("DM", "SV", "EX")
OUTCOMES = ("new", "changed", "unchanged", "withheld")


class ImportSource:
    """With `is_unblinded`, only arms, exposure and the visits that reveal an arm are kept."""

    def __init__(
        self, study: Study, extract: SdtmExtract, mapping: Mapping[str, str], *, is_unblinded: bool = False
    ) -> None:
        self.study, self.is_unblinded, self.version_history = study, is_unblinded, VersionHistory(study)
        self.hides_arms = study.settings.blinded and not is_unblinded
        self.problems, self.notes = list(extract.problems), list(extract.notes)
        self.sites = {site.code: site for site in study.sites.all()}
        self.new_sites: list[Site] = []
        self.domains = self._select_domains(extract)
        self.zones = dict(study.participants.order_by().values_list("identifier", "site__time_zone"))
        struck = StruckRecord.objects.filter(study=study, kind="participants", edc_row__isnull=False)
        self.struck_identifiers = set(struck.values_list("identifier", flat=True)) - self.zones.keys()

        rows = {"DM": self._validate_demographics(extract.rows.get("DM", []))}
        rows |= {d: self._filter_valid_rows(d, extract.rows[d]) for d in self.domains if d != "DM"}
        self._match_visit_names(rows.get("SV", []), mapping)
        if is_unblinded and "SV" in rows:
            rows["SV"] = [row for row in rows["SV"] if self.version_history.is_arm_specific(row["event_oid"])]
        for domain in rows.keys() & FINDINGS:
            assign_test_names(rows[domain])
        periods = [v.period for v in self.latest_visits if v.type == "scheduled" and v.period]
        self.final_epochs = subjects.find_final_epochs(rows.get("DS", []), periods)
        self.fields = {domain: _list_given_fields(domain, found) for domain, found in rows.items()}
        self.rows: dict[str, dict[str, list[SdtmRow]]] = {name: {} for name in self.zones}
        for domain, found in rows.items():
            for row in found:
                self.rows[row["subject"]].setdefault(domain, []).append(row)
        self.unreadable = {(problem.domain, problem.subject) for problem in self.problems}
        self._add_notes(extract, rows["DM"])

    def _select_domains(self, extract: SdtmExtract) -> list[str]:
        domains = [domain for domain in KINDS_BY_DOMAIN if domain in extract.rows]
        if not self.is_unblinded:
            return domains
        if not (allowed := [domain for domain in domains if domain in UNBLINDED_DOMAINS]):
            raise InvalidInputError("Your role imports DM for its arms, EX and SV. None of them is here.")
        self.notes.append(
            "Only arms, exposure and the visits that reveal an arm are imported. "
            "The data manager imports everything else."
        )
        return allowed

    def _add_notes(self, extract: SdtmExtract, demographics: list[SdtmRow]) -> None:
        named = {row["subject"] for rows in extract.rows.values() for row in rows}
        if struck := sorted(named & self.struck_identifiers):
            self.notes.append(
                f"{len(struck):,} struck-out participants were left out: {', '.join(struck[:20])}. "
                "Restore a participant to import their rows."
            )
        if undated := sum(
            bool(r.get("started")) and not to_complete_date(r["started"]) for r in demographics
        ):
            self.notes.append(
                f"{undated:,} have only a partial start date, so their visits have no due dates."
            )
        if any(row.get("ended") and "left" not in row for row in demographics):
            self.notes.append(
                "DM has no RFPENDTC column, so RFENDTC ends participation unless DS or SV shows follow-up."
            )
        if findings := [domain for domain in self.domains if domain in FINDINGS]:
            self.notes.append(
                f"Of {', '.join(findings)}, only each test's latest result from screening is kept."
            )

    def _reject_row(self, domain: str, row: SdtmRow, cause: str, *, is_repeat: bool = False) -> None:
        source, number = row["at"]
        self.problems.append(
            SdtmRowProblem(source, number, cause, domain, "" if is_repeat else row["subject"])
        )

    def _get_or_add_site(self, code: str, country: str) -> Site:
        if code not in self.sites:
            # A spreadsheet drops the zeros of site 007.
            matching_sites = [
                s for s in self.sites.values() if s.code.lstrip("0").casefold() == code.lstrip("0").casefold()
            ]
            if len(matching_sites) == 1:
                return matching_sites[0]
            if len(self.sites) >= MAX_SITES:
                raise InvalidInputError(
                    f"The files name more than {MAX_SITES:,} sites. Check the SITEID column."
                )
            self.sites[code] = Site(study=self.study, code=code, country=country)
            self.new_sites.append(self.sites[code])
        return self.sites[code]

    def _validate_demographics(self, rows: list[SdtmRow]) -> list[SdtmRow]:
        groups: dict[str, list[SdtmRow]] = defaultdict(list)
        for row in rows:
            if row["subject"] not in self.struck_identifiers:
                groups[row["subject"]].append(row)
        valid_rows = []
        for name, (row, *others) in groups.items():
            if any(other | {"at": row["at"]} != row for other in others):
                for each in (row, *others):
                    self._reject_row("DM", each, f"{name} has more than one row in DM, and they differ.")
                continue
            for other in others:
                self._reject_row(
                    "DM", other, f"It repeats row {row['at'][1]} of {row['at'][0]}.", is_repeat=True
                )
            try:
                valid_rows.append(self._convert_demographics(row))
            except ValueError as error:
                self._reject_row("DM", row, str(error))
        return valid_rows

    def _convert_demographics(self, row: SdtmRow) -> SdtmRow:
        name = row["subject"]
        if self.is_unblinded:
            if name not in self.zones:
                raise ValueError(f"{name} is not in the study. The data manager imports participants first.")
            return {field: row[field] for field in ("subject", "at", *subjects.ARM_FIELDS) if field in row}
        age = {"age": subjects.compute_age_in_years(row)} if "age" in row else {}
        site = self._get_or_add_site(row["site"], row.get("country", ""))
        times = {field: to_site_time(row[field], site.time_zone) for field in subjects.DATES if field in row}
        start, end = to_complete_date(times.get("started", "")), to_complete_date(times.get("ended", ""))
        if start and end and end < start:
            raise ValueError("RFENDTC is before RFSTDTC.")
        self.zones[name] = site.time_zone
        return row | times | age | {"site_id": site.pk}

    def _filter_valid_rows(self, domain: str, rows: list[SdtmRow]) -> list[SdtmRow]:
        """The rows of known participants, once each, with their dates on the site's calendar."""
        valid_rows: list[SdtmRow] = []
        seen: dict[tuple[Any, ...], SdtmRow] = {}
        as_date, skipped = cache(to_complete_date), 0
        for row in rows:
            name = row["subject"]
            if name not in self.zones:
                if name not in self.struck_identifiers:
                    self._reject_row(domain, row, f"{name} is neither in the study nor in a good row of DM.")
                continue
            if row.get("occurred") is False:
                skipped += 1
                continue
            for date_field in ("start", "end"):
                if date_field in row:
                    row[date_field] = to_site_time(row[date_field], self.zones[name])
                    row[f"{date_field}_date"] = as_date(row[date_field])
            key = (name, row["name"], row.get("start")) if domain == "SV" else (name, row.get("sequence"))
            first = seen.setdefault(key, row) if key[1] else row
            if first is not row and first | {"at": None} == row | {"at": None}:
                cause = f"It repeats row {first['at'][1]} of {first['at'][0]}."
                self._reject_row(domain, row, cause, is_repeat=True)
            else:
                valid_rows.append(row)
        if skipped:
            self.notes.append(f"{skipped:,} of the {domain} rows were left out, as {domain}OCCUR is N.")
        return valid_rows

    def _match_visit_names(self, rows: list[SdtmRow], mapping: Mapping[str, str]) -> None:
        named: dict[str, SourceVisit] = {}
        for row in rows:
            if (source := named.get(row["name"])) is None:
                source = named[row["name"]] = SourceVisit(row["name"], row.get("number", ""))
            if source.planned_day is None:
                source.planned_day = row.get("planned_day")
            source.rows += 1
        if len(named) > MAX_VISIT_NAMES:
            raise InvalidInputError(
                f"The files name more than {MAX_VISIT_NAMES:,} visits. Check the VISIT column."
            )
        self.visit_names = list(named.values())
        designs = self.version_history.list_designs_to_match()
        self.latest_visits = designs[-1].visits
        self.events = {visit.oid: visit for design in designs for visit in design.visits}
        self.day_zero_oids = {visit.oid for visit in designs[0].visits if visit.is_day_zero}
        matched = Visit.objects.filter(study=self.study, name__in=named, edc_values__isnull=True)
        stored = dict(matched.exclude(event_oid="").values_list("name", "event_oid").distinct())
        match_visits(self.visit_names, designs, mapping, stored)
        if rows and not self.version_history.start:
            self.notes.append("No design is published yet. Visits are matched again when the first one is.")
        for row in rows:
            row["event_oid"] = named[row["name"]].event_oid

    def list_batches(self, after: str = "") -> list[list[str]]:
        """The identifiers above `after`, of the files and of the study, in order."""
        batches: list[list[str]] = []
        row_count = 0
        for name in sorted(name for name in self.rows if name > after):
            if not batches or len(batches[-1]) >= BATCH_PARTICIPANTS or row_count >= BATCH_ROWS:
                batches.append([])
                row_count = 0
            batches[-1].append(name)
            row_count += sum(map(len, self.rows[name].values()))
        return batches

    def _iter_visit_mapping(self) -> Iterator[dict[str, Any]]:
        for source in sort_source_visits(self.visit_names, list(self.events)):
            matched = self.events.get(source.event_oid)
            is_hidden = self.study.settings.blinded and self.version_history.is_arm_specific(source.event_oid)
            yield asdict(source) | {
                "visit": matched and matched.name,
                "rows": None if is_hidden else source.rows,
            }

    def build_report(self, counts: Mapping[str, int]) -> dict[str, Any]:
        """`counts` is keyed by domain and outcome, as "AE new"."""

        def summarize_table(domain: str) -> dict[str, Any]:
            found = {name: counts.get(f"{domain} {name}", 0) for name in OUTCOMES}
            totals = {"rows": sum(found.values()), "not_in_file": counts.get(f"{domain} missing", 0)}
            return {"domain": domain, "kind": KINDS_BY_DOMAIN[domain], **totals, **found}

        problems = sorted(self.problems)[:MAX_PROBLEMS_LISTED]
        return {
            "tables": [summarize_table(domain) for domain in self.domains],
            "new_sites": [site.code for site in self.new_sites],
            "visit_mapping": list(self._iter_visit_mapping()),
            "error_count": len(self.problems),
            "errors": [{"file": p.source, "row": p.row, "cause": p.cause} for p in problems],
            "notes": self.notes,
            "lists_changes": True,
        }


def _list_given_fields(domain: str, rows: list[SdtmRow]) -> list[str]:
    """The model's fields that any of the files has, without the derived dates."""
    given = set().union(*{row["at"][0]: row for row in rows}.values()) - {"start_date", "end_date"}
    return [f.attname for f in list_insertable_fields(MODELS[KINDS_BY_DOMAIN[domain]]) if f.attname in given]
