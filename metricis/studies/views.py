"""Pages for studies, their settings, sites and members."""

from uuid import UUID

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from metricis.core.errors import ConflictError, PermissionDeniedError
from metricis.core.forms import ReasonForm, capture_form_errors, get_post_data
from metricis.core.pages import redirect_with_message, render_form_page
from metricis.studies import services
from metricis.studies.base_views import StudyRequest, require_study_permission
from metricis.studies.forms import (
    IdentityConfirmationForm,
    MemberForm,
    SiteForm,
    StudyForm,
    StudySettingsForm,
    UnblindForm,
)
from metricis.studies.identity_confirmation import STATEMENT, confirm_identity, get_unconfirmed_resets
from metricis.studies.models import Member
from metricis.studies.navigation import list_visible_links
from metricis.studies.roles import Role


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def home_view(request: StudyRequest) -> HttpResponse:
    form = StudyForm(get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form):
            study = services.create_study(actor=request.user, **form.cleaned_data)
            return redirect_with_message(
                request, study, message="The study is ready. Start with its protocol."
            )
    memberships = Member.objects.filter(user=request.user).select_related("study").order_by("study__name")
    context = {
        "memberships": [member for member in memberships if not member.study.archived_at],
        "archived_memberships": [member for member in memberships if member.study.archived_at],
        "form": form,
    }
    return render_form_page(request, "studies/home.html", context)


@require_study_permission(get="see_study")
def study_home_view(request: StudyRequest) -> HttpResponse:
    """Opens the first page that the person's role has, or a coordinator's participants."""
    if request.access.member.role == Role.CRC:
        return redirect("participants:participants", request.study.pk)
    return redirect(list_visible_links(request.access, settings.SIDEBAR_LINKS)[0]["url"])


@require_study_permission(get="see_study", post="manage_study")
def team_view(request: StudyRequest) -> HttpResponse:
    members = list(request.study.members.select_related("user").prefetch_related("sites"))
    edited = next((m for m in members if str(m) == request.GET.get("member")), None)
    initial = edited and {
        "username": edited,
        "role": edited.role,
        "sites": [s.code for s in edited.sites.all()],
    }
    form = MemberForm(request.study, get_post_data(request), initial=initial)
    if form.is_valid():
        with capture_form_errors(form, ConflictError):
            values = form.cleaned_data
            if values["username"] != (edited and edited.user.username):
                values = values | {"keep_role": True, "sites": values["sites"] or None}
            member, _ = services.set_member(study=request.study, actor=request.user, **values)
            message = f"{member} is now this study's {member.get_role_display().lower()}."
            return redirect_with_message(request, "studies:team", request.study.pk, message=message)
    context = {"members": members, "edited": edited, "form": form}
    reset_members = request.study.members.filter(user__credential_resets__isnull=False).distinct()
    context["unconfirmed_members"] = [
        member for member in reset_members if get_unconfirmed_resets(member.study_id, member.user)
    ]
    return render_form_page(request, "studies/team.html", context)


@require_study_permission(get="see_study", post="see_study")
def confirm_member_identity(request: StudyRequest, member_id: UUID) -> HttpResponse:
    member = get_object_or_404(request.study.members, pk=member_id)
    form = IdentityConfirmationForm(get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form, PermissionDeniedError):
            confirm_identity(member=member, actor=request.user, **form.cleaned_data)
            return redirect_with_message(
                request, "studies:team", request.study.pk, message=f"The identity of {member} is confirmed."
            )
    context = {"member": member, "statement": STATEMENT, "form": form}
    return render_form_page(request, "studies/confirm_identity.html", context)


@require_study_permission(post="manage_study")
def member_remove_view(request: StudyRequest, member_id: UUID) -> HttpResponse:
    member = get_object_or_404(request.study.members, pk=member_id)
    services.remove_member(member=member, actor=request.user)
    return redirect_with_message(
        request, "studies:team", request.study.pk, message=f"{member} no longer has access."
    )


@require_study_permission(get="manage_study", post="manage_study")
def site_edit_view(request: StudyRequest, site_id: UUID | None = None) -> HttpResponse:
    edited = get_object_or_404(request.study.sites, pk=site_id) if site_id else None
    form = SiteForm(request.POST or None, initial=vars(edited) if edited else None)
    if form.is_valid():
        with capture_form_errors(form, ConflictError):
            saved = services.save_site(
                study=request.study, actor=request.user, site=edited, **form.cleaned_data
            )
            return redirect_with_message(
                request, "studies:team", request.study.pk, message=f"Site {saved} is saved."
            )
    return render(
        request,
        "studies/site.html",
        {"site": edited, "form": form},
        status=400 if form.non_field_errors() else 200,
    )


@require_study_permission(get="manage_study", post="manage_study")
def study_settings_view(request: StudyRequest) -> HttpResponse:
    form = StudySettingsForm(
        request.POST or None, initial=StudySettingsForm.get_initial_values(request.study)
    )
    if form.is_valid():
        with capture_form_errors(form):
            config = dict(form.cleaned_data)
            services.update_study(
                study=request.study, actor=request.user, name=config.pop("name"), config=config
            )
            return redirect_with_message(
                request, "studies:study-settings", request.study.pk, message="The settings are saved."
            )
    return render(
        request, "studies/settings.html", {"form": form}, status=400 if form.non_field_errors() else 200
    )


@require_study_permission(get="manage_study", post="manage_study")
def study_archive_view(request: StudyRequest, archived: bool = True) -> HttpResponse:
    form = ReasonForm(get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form, ConflictError):
            study = services.set_study_archived(
                study=request.study, actor=request.user, archived=archived, **form.cleaned_data
            )
            message = f"{study} is {'archived' if archived else 'restored'}."
            return redirect_with_message(request, "studies:home", message=message)
    return render_form_page(request, "studies/archive.html", {"form": form, "archived": archived})


@require_study_permission(post="manage_study")
def study_blind_view(request: StudyRequest) -> HttpResponse:
    services.update_study(study=request.study, actor=request.user, config={"blinded": True})
    return redirect_with_message(
        request, "studies:study-settings", request.study.pk, message="The study is blinded."
    )


@require_study_permission(get="unblind_study", post="unblind_study")
def study_unblind_view(request: StudyRequest) -> HttpResponse:
    form = UnblindForm(get_post_data(request))
    if form.is_valid():
        with capture_form_errors(form, PermissionDeniedError):
            services.unblind_study(study=request.study, actor=request.user, **form.cleaned_data)
            return redirect_with_message(
                request, "studies:study-unblind", request.study.pk, message="Blinding is off."
            )
    signatures = request.study.signatures.filter(subject_id=request.study.pk)
    return render_form_page(request, "studies/blinding.html", {"form": form, "signatures": signatures})
