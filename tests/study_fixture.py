"""A study with a user in each role, and helpers that populate it through the real services."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse
from django.utils.module_loading import import_string
from django_q.models import OrmQ
from django_q.signing import SignedPackage
from rest_framework.test import APIClient

from ai_assistant.services import start_run
from changesets.services import apply_changeset, create_changeset, review_item
from documents.services import upload_document
from metricis.audit.models import AuditEntry
from metricis.design import services as versions
from metricis.design.artifacts.forms import FormDef, FormField
from metricis.design.artifacts.schedule import FormRef, StudyEventDef
from metricis.design.proposals import Proposal, ProposalSet
from metricis.operations.demo import SAMPLE_PROTOCOL, USERS
from metricis.studies import services as studies

PASSWORD = "correct horse battery"
ROLES = {name: role for name, role in USERS.items() if role}


def run_jobs():
    """Runs the queued tasks synchronously, including any that they enqueue."""
    while queued := OrmQ.objects.order_by("pk").first():
        task = SignedPackage.loads(queued.payload)
        queued.delete()
        import_string(task["func"])(*task["args"], **task["kwargs"])


def build_visit(name, day, *forms, **values):
    oid = "SE." + name.upper().replace(" ", "_")
    refs = [FormRef(form_oid=form) for form in forms or ["F.VITALS"]]
    defaults = {"window_before": 0, "window_after": 0, "is_day_zero": day == 0}
    return StudyEventDef(event_oid=oid, name=name, target_day=day, forms=refs, **defaults | values)


def build_small_design():
    pulse = FormField(name="PULSE", label="Pulse", data_type="integer")
    return [
        build_visit("Baseline", 0),
        build_visit("Week 4", 28, window_before=3, window_after=3),
        FormDef(form_oid="F.VITALS", name="Vital signs", fields=[pulse]),
    ]


def get_or_create_user(name):
    return User.objects.get_or_create(username=name, defaults={"password": make_password(PASSWORD)})[0]


def create_signed_in_client(username):
    client = Client()
    client.force_login(get_or_create_user(username))
    return client


class StudyFixture:
    """`dm`, `pi`, `crc` (at `site`), `monitor` and `safety` are members; `outsider` is not."""

    def __init__(self, name="Study one"):
        for username in [*ROLES, "outsider"]:
            setattr(self, username, get_or_create_user(username))
        self.dm.user_permissions.add(Permission.objects.get(codename="add_study"))
        self.study = studies.create_study(name=name, actor=self.dm)
        self.site = studies.save_site(study=self.study, actor=self.dm, code="101")
        for username, role in ROLES.items():
            if username != "dm":
                sites = ["101"] if username == "crc" else []
                studies.set_member(study=self.study, actor=self.dm, username=username, role=role, sites=sites)

    def build_url(self, name, *ids):
        return reverse(name, args=[self.study.pk, *(getattr(i, "pk", i) for i in ids)])

    def create_client(self, username="dm"):
        return create_signed_in_client(username)

    def create_api_client(self, username="dm"):
        client = APIClient()
        client.force_authenticate(get_or_create_user(username))
        return client

    def list_audit_entries(self, action=None):
        entries = (
            AuditEntry.objects.filter(chain=str(self.study.pk)).select_related("detail").order_by("sequence")
        )
        return list(entries.filter(action=action) if action else entries)

    def upload_document(self, content=None, name="protocol.pdf", document_type="protocol"):
        """Uploads and processes `content`, by default the sample protocol."""
        file = SimpleUploadedFile(name, SAMPLE_PROTOCOL.read_bytes() if content is None else content)
        document = upload_document(study=self.study, actor=self.dm, file=file, document_type=document_type)
        run_jobs()
        return type(document).objects.get(pk=document.pk)

    def run_task(self, task_type, constraints=None, actor=None, **inputs):
        run = start_run(
            study=self.study,
            actor=actor or self.dm,
            task_type=task_type,
            input_artifacts=inputs,
            constraints=constraints,
        )
        run_jobs()
        run.refresh_from_db()
        return run

    def propose_changeset(self, artifacts=None, remove=()):
        proposals = [
            Proposal(a, "By hand.", origin="person")
            for a in (build_small_design() if artifacts is None else artifacts)
        ]
        proposals += [Proposal(a, "By hand.", origin="person", remove=True) for a in remove]
        return create_changeset(
            study=self.study, actor=self.dm, title="Edit", proposed=ProposalSet(proposals, "")
        )

    def accept_items(self, changeset):
        for item in changeset.items.filter(status__in=["pending", "needs_input"]):
            review_item(item=item, actor=self.dm, status="accepted", reviewer_notes="As proposed.")
        return changeset

    def apply_changeset(self, changeset=None):
        """Accepts and applies a ChangeSet, by default of the small design, and returns the draft."""
        return apply_changeset(
            changeset=self.accept_items(changeset or self.propose_changeset()), actor=self.dm
        ).target_metadata_version

    def publish_version(self, version=None):
        version = version or self.apply_changeset()
        versions.submit_version(version=version, actor=self.dm)
        versions.approve_version(version=version, actor=self.pi, username="pi", password=PASSWORD)
        return versions.publish_version(version=version, actor=self.dm)
