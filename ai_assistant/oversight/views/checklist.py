"""The eligibility checklist page, which the coordinator fills in and the PI decides on."""

from uuid import UUID

from django.http import HttpResponse

from ai_assistant.oversight.checklist import Checklist, decide_eligibility, save_checklist
from ai_assistant.oversight.checklist_form import ChecklistForm
from ai_assistant.oversight.forms import EligibilityDecisionForm
from ai_assistant.oversight.models import Decision
from ai_assistant.oversight.registry import ELIGIBILITY
from metricis.core.errors import ConflictError
from metricis.core.forms import capture_form_errors, get_post_data
from metricis.core.pages import redirect_with_message, render_form_page
from metricis.participants.selectors import find_participant
from metricis.studies.base_views import StudyRequest, require_study_permission


def _render_checklist(
    request: StudyRequest,
    checklist: Checklist,
    form: ChecklistForm,
    decision_form: EligibilityDecisionForm | None = None,
) -> HttpResponse:
    participant, results = checklist.screening.participant, checklist.screening.results
    decisions = Decision.objects.filter(
        finding__participant=participant, finding__task_type=ELIGIBILITY.task_type
    )
    context = {
        "participant": participant,
        "checklist": checklist,
        "form": form,
        "decision_form": decision_form
        or EligibilityDecisionForm(initial={"fingerprint": checklist.fingerprint}),
        "decisions": decisions.select_related("reviewer"),
        "is_editable": checklist.accepts_entries and request.access.can("enter_participants"),
        "open_count": sum(result.state == "marginal" for result in results),
        "failed_count": sum(result.bars for result in results),
        "passed_count": sum(result.state != "marginal" and not result.bars for result in results),
    }
    return render_form_page(request, "oversight/checklist.html", context)


@require_study_permission(get="see_participants", post="enter_participants")
def checklist_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    participant = find_participant(request.access, participant_pk)
    checklist = Checklist.load(participant)
    form = ChecklistForm(checklist.screening, get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form):
            save_checklist(participant=participant, actor=request.user, **form.build_arguments())
            return redirect_with_message(request, request.path, message="The checklist is saved.")
    return _render_checklist(request, checklist, form)


@require_study_permission(post=ELIGIBILITY.permission)
def eligibility_decision_view(request: StudyRequest, participant_pk: UUID) -> HttpResponse:
    participant = find_participant(request.access, participant_pk)
    form = EligibilityDecisionForm(request.POST.copy())
    if form.is_valid():
        with capture_form_errors(form, ConflictError):
            decide_eligibility(participant=participant, actor=request.user, **form.cleaned_data)
            return redirect_with_message(
                request, "oversight:checklist", request.study.pk, participant.pk, message="Recorded."
            )
    checklist = Checklist.load(participant)
    # Keep the PI's reason, and update the fingerprint to that of the checklist now displayed.
    form.data["fingerprint"] = checklist.fingerprint  # type: ignore[index]
    return _render_checklist(request, checklist, ChecklistForm(checklist.screening), form)
