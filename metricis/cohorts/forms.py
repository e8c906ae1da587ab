"""The forms by which a cohort definition is built and edited, one rule at a time."""

from typing import Any
from uuid import UUID

from django import forms

from metricis.cohorts.models import list_concept_sets
from metricis.cohorts.schemas import (
    DOMAINS,
    KIND_LABELS,
    KINDS_WITHOUT_VALUES,
    LEVELS,
    ONSET_LABELS,
    RECORD_COLUMNS,
    RECORD_FIELDS,
    SERIOUSNESS_LABELS,
    SEXES,
    CohortDefinition,
    CohortRule,
    format_term,
)
from metricis.cohorts.vocabulary import get_vocabulary, list_known_values, normalize_search_text
from metricis.core.errors import InvalidInputError
from metricis.participants.models import ParticipantStatus
from metricis.studies.access import StudyAccess

MAX_SUGGESTED_TERMS = 6
AGE_LABELS = {
    "at_least": "At least (years)",
    "over": "Over (years)",
    "under": "Under (years)",
    "at_most": "At most (years)",
}
ROLE_LABELS = {
    "inclusion": "Include only those who meet it",
    "exclusion": "Exclude those who meet it",
    "entry": "Set the entry population",
}


class CohortNameForm(forms.Form):
    name = forms.CharField(max_length=200)


class ConceptSetCreateForm(CohortNameForm):
    domain = forms.ChoiceField(choices=list(DOMAINS.items()), label="Terms from")


def _build_checkbox_field(label: str, choices: dict[Any, str], required: bool = False) -> forms.Field:
    return forms.MultipleChoiceField(
        label=label, choices=list(choices.items()), required=required, widget=forms.CheckboxSelectMultiple
    )


class CohortCriterionForm(forms.Form):
    """Adds a rule to `definition` or, if `data["edit"]` is "criterion index.rule index", replaces that rule.

    Its later fields depend on `what`, which is a kind of rule or a concept set's id.
    """

    def __init__(
        self, access: StudyAccess, definition: CohortDefinition, data: Any, bound: bool, **options: Any
    ) -> None:
        super().__init__(
            data if bound else None, initial={key: data.get(key) for key in ("where", "what")}, **options
        )
        self.study, self.definition = access.study, definition
        self.sets = {str(concept_set.pk): concept_set for concept_set in list_concept_sets(access.study)}
        self.edited: tuple[int, int] | None = None
        self.rule: CohortRule | None = None
        if data.get("edit"):
            what = self._add_edit_fields(data["edit"])
        else:
            what = data.get("what", "")
            self._add_target_fields(access)
        self.source, self.kind = what, self.sets[what].domain if what in self.sets else what
        if self.kind == "age":
            for name, label in AGE_LABELS.items():
                self.fields[name] = forms.FloatField(label=label, required=False, min_value=0, max_value=130)
        elif self.kind in DOMAINS:
            self._add_record_fields()
        elif self.kind in set(KIND_LABELS) - {*KINDS_WITHOUT_VALUES, *["arm"] * (not access.can_view_arms)}:
            labels = {"sex": SEXES, "status": dict(ParticipantStatus.choices)}.get(self.kind, {})
            choices = {v: labels.get(v, v) for v in list_known_values(self.study, self.kind)}
            self.fields["values"] = _build_checkbox_field("Any of", choices, required=True)
        self._match_initial_spelling()

    def _match_initial_spelling(self) -> None:
        """A rule's values match in any case, so tick the choices that they match."""
        for name in RECORD_COLUMNS.keys() & self.fields.keys() & self.initial.keys():
            stored = {value.casefold() for value in self.initial[name]}
            choices = getattr(self.fields[name], "choices", [])
            self.initial[name] = [value for value, _ in choices if value.casefold() in stored]

    def _add_target_fields(self, access: StudyAccess) -> None:
        names = {UUID(pk): concept_set.name for pk, concept_set in self.sets.items()}
        targets = [
            (role, label)
            for role, label in ROLE_LABELS.items()
            if role != "entry" or not self.definition.entry
        ]
        targets += [
            (str(n), f"Widen “{c.format_label(names)}” (or)")
            for n, (_, c) in enumerate(self.definition.iter_criteria())
        ]
        self.fields["where"] = forms.ChoiceField(label="Use it to", choices=targets)
        kinds: list[Any] = [
            ("", "Choose…"),
            (
                "Participant",
                [pair for pair in KIND_LABELS.items() if pair[0] != "arm" or access.can_view_arms],
            ),
            ("Records", list(DOMAINS.items())),
            (
                "Concept sets",
                [(pk, f"{s.name} ({DOMAINS[s.domain].lower()})") for pk, s in self.sets.items()],
            ),
        ]
        self.fields["what"] = forms.ChoiceField(label="Criterion", choices=kinds)

    def _add_edit_fields(self, position: str) -> str:
        """Return the edited rule's kind, or its concept set's id."""
        rules = {
            f"{n}.{m}": (n, m, role, rule)
            for n, (role, criterion) in enumerate(self.definition.iter_criteria())
            for m, rule in enumerate(criterion.any_of)
        }
        if position not in rules:
            raise InvalidInputError("There is no such criterion.")
        criterion_index, rule_index, role, self.rule = rules[position]
        self.edited = criterion_index, rule_index
        self.initial = self.rule.to_json() | {"where": role, "edit": position}
        roles = [pair for pair in ROLE_LABELS.items() if pair[0] != "entry" or role == "entry"]
        self.fields["edit"] = forms.CharField(widget=forms.HiddenInput)
        self.fields["where"] = forms.ChoiceField(label="Use it to", choices=roles)
        return str(self.rule.concept_set_id or self.rule.kind)

    def _add_term_fields(self) -> None:
        concepts = self.rule.concepts if self.rule else []
        self.concepts = {f"{c.level}:{c.term}": c.to_json() for c in concepts}
        self.initial["concepts"] = list(self.concepts)
        for term in (
            get_vocabulary(self.study, self.kind).search(concepts[0].term, MAX_SUGGESTED_TERMS)
            if concepts
            else []
        ):
            self.concepts.setdefault(f"{term.level}:{term.term}", {"term": term.term, "level": term.level})
        if concepts:
            labels = {
                key: "Except " * c.get("excluded", False)
                + f"{format_term(c['term'])} ({LEVELS[c.get('level', 'coded_term')]})"
                for key, c in self.concepts.items()
            }
            self.fields["concepts"] = _build_checkbox_field("Any of these terms", labels)
        self.fields["term"] = forms.CharField(
            label="Another term" if concepts else "Term",
            required=False,
            max_length=200,
            help_text="As the study's data spells it. With no term, any record counts.",
        )

    def _add_record_fields(self) -> None:
        if self.source not in self.sets:
            self._add_term_fields()
        for name, column in RECORD_COLUMNS.items():
            if name in RECORD_FIELDS[self.kind] and (
                values := list_known_values(self.study, self.kind, column)
            ):
                label = column.replace("_", " ").capitalize()
                self.fields[name] = _build_checkbox_field(
                    label, {value: format_term(value) for value in values}
                )
        if self.kind != "adverse_event":
            return
        self.fields |= {
            "serious": forms.BooleanField(label="Only serious events", required=False),
            "non_serious": forms.BooleanField(label="Only non-serious events", required=False),
            "seriousness": _build_checkbox_field(
                "Seriousness", {k: v.capitalize() for k, v in SERIOUSNESS_LABELS.items()}
            ),
            "grades": _build_checkbox_field("Grade", {grade: str(grade) for grade in range(1, 6)}),
            "onset": forms.ChoiceField(
                required=False,
                choices=[("", "At any time"), *((k, v.capitalize()) for k, v in ONSET_LABELS.items())],
            ),
            "from_day": forms.IntegerField(label="Onset from study day", required=False),
            "to_day": forms.IntegerField(label="Onset up to study day", required=False),
            "min_records": forms.IntegerField(
                label="At least this many records", required=False, min_value=1
            ),
        }

    def clean_term(self) -> list[dict[str, str]]:
        """The concept that the typed term names."""
        if not (text := self.cleaned_data["term"]):
            return []
        terms = get_vocabulary(self.study, self.kind).search(text, MAX_SUGGESTED_TERMS)
        if not terms or normalize_search_text(terms[0].term) != normalize_search_text(text):
            closest = f" The closest are: {', '.join(format_term(term.term) for term in terms)}." * bool(
                terms
            )
            raise forms.ValidationError(f"This study has no such term.{closest}")
        return [{"term": terms[0].term, "level": terms[0].level}]

    def build_criteria(self) -> dict[str, Any]:
        """The definition, with this valid form's rule added or replaced."""
        values = dict(self.cleaned_data)
        where = values["where"]
        values["concepts"] = [self.concepts[key] for key in values.get("concepts", [])] + values.get(
            "term", []
        )
        rule = {
            name: v
            for name, v in values.items()
            if name in CohortRule.model_fields and v not in (None, "", [])
        }
        rule |= {"kind": self.kind, "concept_set_id": self.source if self.source in self.sets else None}
        rows = _list_criterion_rows(self.definition)
        if self.edited:
            rules = rows[self.edited[0]][1]
            rules[self.edited[1]] = rule
            rows[self.edited[0]] = where, rules
        elif where.isdigit():
            rows[int(where)][1].append(rule)
        else:
            rows.append((where, [rule]))
        return _rebuild_criteria(rows)


def remove_criterion(definition: CohortDefinition, position: str) -> dict[str, Any]:
    rows = [row for n, row in enumerate(_list_criterion_rows(definition)) if str(n) != position]
    if len(rows) == len(_list_criterion_rows(definition)):
        raise InvalidInputError("There is no such criterion.")
    return _rebuild_criteria(rows)


def _list_criterion_rows(definition: CohortDefinition) -> list[tuple[str, list[dict[str, Any]]]]:
    return [(role, criterion.to_json()["any_of"]) for role, criterion in definition.iter_criteria()]


def _rebuild_criteria(rows: list[tuple[str, list[dict[str, Any]]]]) -> dict[str, Any]:
    by_role = {
        r: [{"any_of": rules} for role, rules in rows if role == r] for r in CohortDefinition.model_fields
    }
    return by_role | {"entry": next(iter(by_role["entry"]), None)}
