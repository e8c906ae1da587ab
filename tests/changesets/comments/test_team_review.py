"""The reviewer role, comment threads, email, and what is shown at submission and signing."""

import pytest
from django.contrib.auth.models import User

from changesets.comments.models import CommentThread
from changesets.manual_edits import ManualEdit, save_manual_edits
from changesets.review_actions import accept_confident_items
from metricis.design import services as versions
from metricis.studies.roles import PERMISSIONS_BY_ROLE, Role
from metricis.studies.services import set_member
from tests.sitemap import STUDY_ROUTES
from tests.study_fixture import PASSWORD, build_visit, get_or_create_user, run_jobs

HTMX = {"HX-Request": "true"}
REVIEWER_NAMESPACES = {
    "studies",
    "design",
    "design_editor",
    "changesets",
    "comments",
    "documents",
    "exchange",
}


@pytest.fixture
def study(study_fixture, settings):
    settings.MAIL_CONFIGURED = True
    get_or_create_user("statistician")
    set_member(study=study_fixture.study, actor=study_fixture.dm, username="statistician", role="reviewer")
    for user in User.objects.all():
        User.objects.filter(pk=user.pk).update(email=f"{user.username}@example.org")
    study_fixture.draft = study_fixture.apply_changeset()
    return study_fixture


def pop_mail(mailoutbox):
    run_jobs()
    sent = [(message.to[0].partition("@")[0], message.body.splitlines()[0]) for message in mailoutbox]
    mailoutbox.clear()
    return sorted(sent)


def start_thread(study, target_type, target_id, username="statistician", text="Is <b>this</b> right?"):
    body = {"target_type": target_type, "target_id": str(target_id), "text": text}
    return study.create_api_client(username).post(study.build_url("comments:api-threads"), body)


def test_a_reviewer_reaches_no_route_outside_the_design():
    """Claude's explanation of a version's differences is the one route of the assistant that it may use."""
    reachable = {
        name
        for name, (_, pattern) in STUDY_ROUTES.items()
        if PERMISSIONS_BY_ROLE[Role.REVIEWER]
        & set(getattr(pattern.callback, "cls", pattern.callback).permissions.values())
    }
    outside = {name for name in reachable if name.partition(":")[0] not in REVIEWER_NAMESPACES}
    assert all("version" in name for name in outside), outside


def test_a_reviewer_reads_drafts_and_changesets_and_changes_nothing(study):
    changeset, browser = (
        study.propose_changeset([build_visit("Week 8", 56)]),
        study.create_client("statistician"),
    )
    for url in (
        study.build_url("studies:study"),
        study.draft.get_absolute_url(),
        changeset.get_absolute_url(),
    ):
        assert browser.get(url, follow=True).status_code == 200
    versions.submit_version(version=study.draft, actor=study.dm)
    refused = [
        browser.post(study.build_url("changesets:changeset-apply", changeset)),
        browser.post(study.build_url("design_editor:version-return", study.draft), {"reason": "No"}),
        *(browser.get(study.build_url(name)) for name in ("participants:participants", "studies:audit")),
        *(
            browser.get(study.build_url(name))
            for name in ("amendments:amendments", "operations:inspection-package")
        ),
    ]
    assert {response.status_code for response in refused} == {403}


def test_threads_show_on_their_target_and_at_submission_and_signing(study):
    changeset = study.propose_changeset([build_visit("Week 8", 56)])
    for target in (("item", changeset.items.get().pk), ("form", "F.VITALS"), ("version", study.draft.pk)):
        assert start_thread(study, *target).status_code == 201
    for thread in CommentThread.objects.all():
        for url in (thread.target_url, thread.get_absolute_url()):
            assert "Is &lt;b&gt;this&lt;/b&gt; right?" in study.create_client("pi").get(url).text
    page = study.create_client().get(study.draft.get_absolute_url()).text
    assert "3 comment threads are still open" in page and "1 ChangeSet is still waiting" in page
    versions.submit_version(version=study.draft, actor=study.dm)
    pi = study.create_client("pi")
    pi.post(thread.get_absolute_url(), {"text": "Yes.", "resolved": "true"}, headers=HTMX)
    assert "2 comment threads are still open" in pi.get(study.draft.get_absolute_url()).text
    listed = study.create_api_client().get(study.build_url("comments:api-threads"), {"open": "false"}).json()
    [resolved] = listed["results"]
    assert (resolved["resolved_by"], [c["author"] for c in resolved["comments"]]) == (
        "pi",
        ["statistician", "pi"],
    )
    assert len(study.list_audit_entries("comment_add")) == 4


def test_a_coordinator_sees_no_comments_on_a_published_form(study):
    start_thread(study, "form", "F.VITALS")
    study.publish_version(study.draft)
    page = study.create_client("crc").get(CommentThread.objects.get().target_url)
    assert page.status_code == 200 and "right?" not in page.text


@pytest.mark.parametrize(
    "target", [("form", "F.NONE"), ("item", "1"), ("version", "0" * 32), ("site", "101")]
)
def test_a_thread_needs_a_target_in_the_study(study, target):
    assert start_thread(study, *target).status_code == 400


def test_mail_tells_people_what_is_waiting_and_holds_no_comment(study, mailoutbox, settings):
    thread_id = start_thread(study, "form", "F.VITALS").json()["id"]
    run_jobs()
    assert thread_id in mailoutbox[0].body and "right?" not in mailoutbox[0].body
    assert pop_mail(mailoutbox) == [("dm", "A comment from statistician is waiting for a reply.")]
    api = study.create_api_client()
    api.patch(study.build_url("comments:api-thread", thread_id), {"resolved": True})
    reply = api.post(study.build_url("comments:api-thread-reply", thread_id), {"text": "Yes."}).json()
    assert reply["resolved_at"] is None and len(reply["comments"]) == 2
    assert pop_mail(mailoutbox) == [("statistician", "A reply from dm is waiting.")]
    versions.submit_version(version=study.draft, actor=study.dm)
    assert pop_mail(mailoutbox) == [("pi", "Version 1 is waiting for your signature.")]
    versions.return_version(version=study.draft, actor=study.pi, reason="No")
    assert pop_mail(mailoutbox) == [("dm", "Version 1 was sent back to draft.")]
    settings.MAIL_CONFIGURED = False
    versions.submit_version(version=study.draft, actor=study.dm)
    assert pop_mail(mailoutbox) == []


def test_both_sides_see_why_a_version_was_sent_back_and_what_has_changed(study):
    versions.submit_version(version=study.draft, actor=study.dm)
    versions.return_version(version=study.draft, actor=study.pi, reason="The window is 5 days.")
    for days in (4, 5):
        state = build_visit("Week 4", 28, window_before=3, window_after=days).dump_state()
        edits = [ManualEdit("study_event_def", "SE.WEEK_4", state)]
        save_manual_edits(study=study.study, actor=study.dm, edits=edits, apply=True)
    versions.submit_version(version=study.draft, actor=study.dm)
    for username in ("dm", "pi"):
        page = study.create_client(username).get(study.draft.get_absolute_url()).text
        assert "The window is 5 days." in page and "When sent back" in page
    url = study.build_url("design_editor:api-version-readiness", study.draft)
    [change] = study.create_api_client("pi").get(url).json()["last_return"]["changes"]
    assert [(field["path"], field["before"], field["after"]) for field in change["changes"]] == [
        (["window_after"], "3", "5")
    ]


def test_a_wrong_signature_password_keeps_the_form(study):
    version = versions.submit_version(version=study.draft, actor=study.dm)
    url, pi = study.build_url("design_editor:version-sign", version), study.create_client("pi")
    values = {"username": "pi", "password": "mistyped", "content_hash": version.content_hash}
    page = pi.post(url, values, headers={"Referer": f"http://testserver{version.get_absolute_url()}"})
    assert page.status_code == 403 and page.context["signature_form"].non_field_errors()
    assert 'value="pi"' in page.text and "mistyped" not in page.text
    assert len(study.list_audit_entries("signature_refused")) == 1
    assert pi.post(url, values | {"password": PASSWORD}).status_code == 302


def test_an_item_with_an_open_thread_is_not_accepted_unseen(study):
    changeset = study.propose_changeset([build_visit("Week 8", 56), build_visit("Week 12", 84)])
    commented, other = changeset.items.all()
    start_thread(study, "item", commented.pk)
    assert "It has an open comment thread" in study.create_client().get(changeset.get_absolute_url()).text
    assert accept_confident_items(changeset=changeset, actor=study.dm) == [other.pk]
