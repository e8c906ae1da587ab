"""Saves, imports and retires library forms. Each change is a new version and an entry in the
system's trail.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from metricis.audit.models import SYSTEM, Chain
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError, PermissionDeniedError
from metricis.design.artifacts.base import replace_unprintable
from metricis.design.artifacts.forms import FormDef, Rule
from metricis.design.checks import check_design
from metricis.design.design import Design
from metricis.design.expressions import list_field_references
from metricis.design.formatting import format_list
from metricis.exchange.formats import read_design
from metricis.exchange.types import ExchangeError
from metricis.library.models import MANAGE_PERMISSION, LibraryForm, LibraryFormVersion, build_name_key

MAX_ALIASES = 100
MAX_NAME_LENGTH = 300
MAX_IMPORTED_FORMS = 500
# A check that quotes an eligibility criterion holds for one protocol only.
STUDY_SPECIFIC_MESSAGE = re.compile(r"(?i)criteri|inclusion|exclusion|eligib")


@dataclass
class LibraryImport:
    """`notes` name everything in the file that was left out."""

    saved: list[LibraryForm]
    notes: list[str]


def list_reusable_rules(design: Design, form: FormDef) -> list[Rule]:
    """Returns the form's edit checks that depend on neither another form nor the study's criteria."""
    return [
        rule
        for rule in design.all(Rule)
        if rule.form_oid == form.oid
        and _is_self_contained(rule.expression, form)
        and not STUDY_SPECIFIC_MESSAGE.search(f"{rule.name} {rule.message}")
    ]


def save_study_form(
    *, actor: User, design: Design, form: FormDef, aliases: Iterable[str] = ()
) -> LibraryForm:
    """Saves a study's form without its notes, planned times, sources and conditions on other forms."""
    fields = [
        field.model_copy(
            update={"source": "", "show_if": field.show_if if _is_self_contained(field.show_if, form) else ""}
        )
        for field in form.fields
    ]
    reusable = form.model_copy(update={"fields": fields, "notes": [], "time_points": [], "category": ""})
    existing = LibraryForm.objects.filter(key=build_name_key(form.name)).first()
    return save_library_form(
        actor=actor,
        form=reusable,
        rules=list_reusable_rules(design, form),
        aliases=[*(existing.version.aliases if existing else []), *aliases],
        reason="Saved from a study.",
    )


def save_library_form(
    *,
    actor: User,
    form: FormDef,
    rules: Sequence[Rule] = (),
    aliases: Iterable[str] | None = None,
    reason: str = "",
) -> LibraryForm:
    """Adds the form, or a version of the library form with its name. `aliases=None` keeps the
    existing ones.
    """
    with _lock_library(actor):
        form = form.model_copy(update={"stub": False})
        rules = [rule.model_copy(update={"form_oid": form.oid}) for rule in rules]
        _validate_content(form, rules)
        library_form, _ = LibraryForm.objects.get_or_create(key=build_name_key(form.name))
        previous = library_form.current
        names = _clean_aliases(
            form.name, aliases if aliases is not None else previous.aliases if previous else []
        )
        _require_unique_names(library_form, [form.name, *names])
        version = LibraryFormVersion(
            library_form=library_form,
            number=previous.number + 1 if previous else 1,
            aliases=names,
            form_state=form.dump_state(),
            rule_states=[rule.dump_state() for rule in rules],
            reason=replace_unprintable(reason),
            created_by=actor,
        )
        before, after = _describe_version(previous), _describe_version(version)
        changed = [name for name in before | after if before.get(name) != after.get(name)]
        if changed or library_form.retired:
            version.save()
            library_form.current, library_form.retired = version, False
            library_form.save()
            log_event(
                None,
                actor,
                "library_form_save",
                library_form,
                before={name: before[name] for name in changed if name in before},
                after={name: after[name] for name in changed if name in after},
                reason=version.reason,
                data={"version": version.number},
            )
        return library_form


def set_aliases(*, library_form: LibraryForm, actor: User, aliases: Iterable[str]) -> LibraryForm:
    with _lock_library(actor):
        library_form.refresh_from_db()
        version = library_form.version
        return save_library_form(actor=actor, form=version.form, rules=version.rules, aliases=aliases)


def retire_library_form(*, library_form: LibraryForm, actor: User, reason: str) -> LibraryForm:
    """Stops the form from being matched. Its versions stay, and saving it again brings it back."""
    with _lock_library(actor):
        library_form.refresh_from_db()
        if library_form.retired:
            raise ConflictError(f"{library_form} is already retired.")
        library_form.retired = True
        library_form.save()
        log_event(None, actor, "library_form_retire", library_form, reason=replace_unprintable(reason))
        return library_form


def import_library_forms(*, actor: User, filename: str, content: bytes) -> LibraryImport:
    """Saves each form of a REDCap, ODM or USDM file. The file itself is not stored."""
    _require_permission(actor)
    try:
        parsed = read_design(content)
    except ExchangeError as error:
        raise InvalidInputError(str(error)) from error
    design, result, keys = parsed.design, LibraryImport([], []), set()
    if not 0 < len(design.forms) <= MAX_IMPORTED_FORMS:
        raise InvalidInputError(f"The file must hold between 1 and {MAX_IMPORTED_FORMS} forms.")
    with _lock_library(actor):
        for form in design.forms:
            rules = [rule for rule in design.all(Rule) if rule.form_oid == form.oid]
            own_rules = [rule for rule in rules if _is_self_contained(rule.expression, form)]
            outside = [field for field in form.fields if not _is_self_contained(field.show_if, form)]
            fields = [f.model_copy(update={"show_if": ""}) if f in outside else f for f in form.fields]
            try:
                if build_name_key(form.name) in keys:
                    raise ConflictError("An earlier form in the file has the same name.")
                keys.add(build_name_key(form.name))
                result.saved.append(
                    save_library_form(
                        actor=actor,
                        form=form.model_copy(update={"fields": fields}),
                        rules=own_rules,
                        reason=f"Imported from {filename}.",
                    )
                )
            except (InvalidInputError, ConflictError) as error:
                result.notes.append(f"{form.name} was not imported. {error.message}")
                continue
            if dropped := [*(r.name for r in rules if r not in own_rules), *(f.name for f in outside)]:
                result.notes.append(
                    f"{form.name}: logic that needs another form was left out ({format_list(dropped)})."
                )
    if lost_count := len(parsed.losses.list_entries()):
        result.notes.append(
            f"Kinds of content that Metricis does not hold: {lost_count}. A study's design import lists them."
        )
    return result


def _require_permission(actor: User) -> None:
    if not actor.has_perm(MANAGE_PERMISSION):
        raise PermissionDeniedError("An administrator must first allow you to manage the form library.")


@contextmanager
def _lock_library(actor: User) -> Iterator[None]:
    """Serializes writers on the system's audit chain, which each of them appends to anyway."""
    _require_permission(actor)
    with transaction.atomic():
        Chain.objects.select_for_update().get_or_create(id=str(SYSTEM))
        yield


def _is_self_contained(expression: str, form: FormDef) -> bool:
    names = {field.name for field in form.fields}
    return all(ref.name in names and not ref.event for ref in list_field_references(expression))


def _validate_content(form: FormDef, rules: Sequence[Rule]) -> None:
    if not build_name_key(form.name) or len(form.name) > MAX_NAME_LENGTH:
        raise InvalidInputError(f"A library form needs a name of up to {MAX_NAME_LENGTH} characters.")
    if not form.fields:
        raise InvalidInputError(f"{form.name} has no fields.")
    keys = {form.key, *(rule.key for rule in rules)}
    findings = check_design(Design([form, *rules]))
    if errors := [f.message for f in findings if f.severity == "error" and f.key in keys]:
        raise InvalidInputError(" ".join(errors[:3]))


def _clean_aliases(name: str, aliases: Iterable[str]) -> list[str]:
    by_key = {build_name_key(alias): " ".join(replace_unprintable(alias).split()) for alias in aliases}
    cleaned = [alias for key, alias in by_key.items() if key not in ("", build_name_key(name))]
    if len(cleaned) > MAX_ALIASES or any(len(alias) > MAX_NAME_LENGTH for alias in cleaned):
        raise InvalidInputError(
            f"Give up to {MAX_ALIASES} other names, of up to {MAX_NAME_LENGTH} characters each."
        )
    return cleaned


def _require_unique_names(library_form: LibraryForm, names: list[str]) -> None:
    """A name matches one form only, so that ingestion never has to choose between two."""
    keys = {build_name_key(name): name for name in names}
    others = LibraryForm.objects.active().exclude(pk=library_form.pk)
    for key, aliases, other_name in others.values_list(
        "key", "current__aliases", "current__form_state__name"
    ):
        if shared := keys.keys() & {key, *map(build_name_key, aliases)}:
            raise ConflictError(f"“{keys[min(shared)]}” already matches the library form {other_name}.")


def _describe_version(version: LibraryFormVersion | None) -> dict[str, Any]:
    """Returns the version's values by label, for the audit trail."""
    if version is None:
        return {}
    return {
        "Form": version.form.model_dump(mode="json", exclude_defaults=True, exclude={"fields", "form_oid"}),
        "Other names": version.aliases,
        "Field order": [field.name for field in version.form.fields],
        **{f"Field {f.name}": f.model_dump(mode="json", exclude_defaults=True) for f in version.form.fields},
        "Edit checks": [
            rule.model_dump(mode="json", exclude={"rule_oid", "form_oid"}) for rule in version.rules
        ],
    }
