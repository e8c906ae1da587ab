"""Recording a signed consent, and correcting its date."""

from collections.abc import Mapping
from datetime import date

from django.contrib.auth.models import User

from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.consent import ConsentVersion
from metricis.design.models import MetadataVersion
from metricis.participants.cutover.executor import CutoverExecutor
from metricis.participants.cutover.todos import close_reconsents
from metricis.participants.dates import format_date
from metricis.participants.impact import ParticipantState
from metricis.participants.impact.consent import FALLBACK_CONSENT
from metricis.participants.models import Consent, Participant
from metricis.participants.services.date_queries import list_consent_queries
from metricis.participants.services.editing import (
    ParticipantEdit,
    assign_values,
    lock_participant,
    require_reason,
    validate_past_date,
)


def record_consent(
    *,
    participant: Participant,
    actor: User,
    signed_on: date,
    consent_oid: str = "",
    options: Mapping[str, bool] | None = None,
    version: int | None = None,
    reason: str = "",
    query_response: str = "",
) -> Consent:
    """`version` is the number of the design whose consent was signed; by default, the one then live.

    The signature that settles a re-consent also moves the participant to their site's version.
    """
    with lock_participant(participant, actor) as edit:
        participant, version_history = edit.participant, edit.version_history
        validate_past_date("The date of signing", signed_on, edit.today)
        signed_under = _resolve_signed_version(edit, version, signed_on, reason)
        person = edit.load_state()
        consent_rules = version_history.build_evaluator(signed_under).consent
        due = [
            *consent_rules.list_reconsents(person, signed_on),
            *consent_rules.list_missing(person, signed_on),
        ]
        default_consent = (due or consent_rules.list_required(person, signed_on))[0]
        by_oid = {consent.oid: consent for consent in (*consent_rules.entry, *consent_rules.others)}
        consent = by_oid.get(consent_oid) if consent_oid else default_consent
        if consent is None:
            raise InvalidInputError(f"{signed_under or 'The design'} has no consent {consent_oid}.")
        defined = consent is not FALLBACK_CONSENT
        values = {
            "consent_oid": consent.oid if defined else "",
            "consent_version": consent.version if defined else None,
            "kind": consent.kind,
            "signed_on": signed_on,
            "options": _validate_option_answers(consent, options or {}),
        }
        if participant.consents.filter(version=signed_under, **values).exists():
            raise ConflictError("This signature is already on record.")
        edit.query_dates(list_consent_queries(edit, signed_on), query_response)
        signed = participant.consents.create(
            study=edit.access.study, version=signed_under, is_manual=True, **values
        )
        number = signed_under and signed_under.number
        edit.log("consent_record", after=values | {"version": number}, reason=reason)
        _apply_consent_change(edit, person)
        return signed


def correct_consent(
    *, consent: Consent, actor: User, signed_on: date | None, reason: str, query_response: str = ""
) -> Consent:
    """With no date, a signature that was recorded in error stays on record but no longer counts."""
    with lock_participant(consent.participant, actor) as edit:
        consent, person = Consent.objects.get(pk=consent.pk), edit.load_state()
        before, after = assign_values(consent, {"signed_on": signed_on})
        if after:
            require_reason(before, reason)
            validate_past_date("The date of signing", signed_on, edit.today)
            if signed_on:
                _resolve_signed_version(
                    edit, edit.version_history.get_version_number(consent.version_id), signed_on, reason
                )
            edit.query_dates(list_consent_queries(edit, signed_on, consent), query_response)
            consent.save()
            data = {"consent": consent.title}
            edit.log("consent_correct", before=before, after=after, reason=reason, data=data)
            _apply_consent_change(edit, person)
        return consent


def _apply_consent_change(edit: ParticipantEdit, before: ParticipantState) -> None:
    """If a re-consent has just been settled, or is owed again, the participant's cutover is run now."""
    live = edit.version_history.get_site_version(edit.participant.site_id)
    rules = edit.version_history.build_evaluator(live).consent
    owed, owes = (bool(rules.list_reconsents(person, edit.today)) for person in (before, edit.load_state()))
    if live and owed != owes:
        close_reconsents([edit.participant.pk])
        executor = CutoverExecutor(edit.version_history, live)
        executor.apply_steps(executor.plan_steps(edit.row), edit.access.user)
    edit.sync_queue()
    edit.send_data_changed("consents")


def _resolve_signed_version(
    edit: ParticipantEdit, number: int | None, day: date, reason: str
) -> MetadataVersion | None:
    """The version whose consent was signed on `day`. One that was already superseded then
    requires `reason`.
    """
    site = edit.participant.site
    live_version = edit.version_history.get_site_version(site.pk, day)
    if number is None or number == (live_version.number if live_version else 0):
        return live_version
    requested_version = next(
        (version for version in edit.version_history.versions if version.number == number), None
    )
    if live_version and not requested_version and number < live_version.number:
        raise ConflictError(f"{live_version} applies at site {site.code} now. Record its consent instead.")
    if requested_version is None or live_version is None or number > live_version.number:
        raise ConflictError(
            f"Version {number} was not live at site {site.code} on {format_date(day)}, "
            "so its consent cannot have been signed then."
        )
    if not reason.strip():
        raise ConflictError(
            f"{live_version} was live at site {site.code} on {format_date(day)}, "
            "and this is the consent of version "
            f"{number}. Record the current one or, if the earlier one really was signed, give the reason."
        )
    return requested_version


def _validate_option_answers(consent: ConsentVersion, answers: Mapping[str, bool]) -> dict[str, bool]:
    """Each signature has its own answers: none is carried over from an earlier one, or assumed."""
    codes = [option.code for option in consent.options]
    if unknown := sorted(answers.keys() - set(codes)):
        raise InvalidInputError(f"{consent.name} has no optional part {', '.join(unknown)}.")
    if unanswered := [code for code in codes if code not in answers]:
        raise InvalidInputError(f"Say whether they agreed to each optional part: {', '.join(unanswered)}.")
    return {code: answers[code] for code in codes}
