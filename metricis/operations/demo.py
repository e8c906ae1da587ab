"""The demo: a user for each role, and a study whose sample protocol goes through the real pipeline."""

import os
from pathlib import Path

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management.base import CommandError
from django.db import transaction

from ai_assistant.services import start_run
from documents.services import upload_document
from metricis.accounts.authentication import DEMO_DOMAIN
from metricis.core.secrets import get_or_create_secret
from metricis.studies import services
from metricis.studies.models import Study
from metricis.studies.roles import Role

SAMPLE_PROTOCOL = Path(__file__).with_name("sample_protocol.pdf")
STUDY_NAME = "CLARITY-1 (demo)"
USERS: dict[str, Role | None] = {
    "dm": Role.DATA_MANAGER,
    "pi": Role.PI,
    "crc": Role.CRC,
    "monitor": Role.MONITOR,
    "safety": Role.SAFETY_OFFICER,
    "admin": None,
}


def get_demo_password() -> str:
    return os.environ.get("METRICIS_DEMO_PASSWORD") or get_or_create_secret(
        settings.DATA_DIR / "demo_password", 12
    )


@transaction.atomic
def set_up_demo() -> str:
    """Adds whatever of the demo is missing, and returns the demo users' password."""
    if settings.PUBLIC_URL:
        raise CommandError("The demo is for loopback only, and METRICIS_URL is set.")
    password = get_demo_password()
    existing = User.objects.filter(username__in=USERS)
    if non_demo_user := existing.exclude(email__endswith=DEMO_DOMAIN).first():
        raise CommandError(
            f"The account {non_demo_user} is not a demo user. Run the demo with another METRICIS_DATA_DIR."
        )
    manager = existing.filter(username="dm").first()
    if manager and manager.check_password(password):
        return password
    hashed = make_password(password)
    for name, role in USERS.items():
        values = {
            "password": hashed,
            "email": name + DEMO_DOMAIN,
            "is_staff": not role,
            "is_superuser": not role,
        }
        User.objects.update_or_create(username=name, defaults=values)
    if manager is None:
        _add_study(User.objects.get(username="dm"))
    return password


def add_demo_members(study: Study, manager: User, *, coordinator_site_code: str) -> None:
    for name, role in USERS.items():
        if role and role != Role.DATA_MANAGER:
            sites = [coordinator_site_code] if role == Role.CRC else []
            services.set_member(study=study, actor=manager, username=name, role=role, sites=sites)


def _add_study(manager: User) -> None:
    manager.user_permissions.add(*Permission.objects.filter(codename__in=["add_study", "manage_library"]))
    study = services.create_study(name=STUDY_NAME, actor=manager)
    services.save_site(study=study, actor=manager, code="101", name="Toronto", time_zone="America/Toronto")
    services.save_site(study=study, actor=manager, code="102", name="Leeds", time_zone="Europe/London")
    add_demo_members(study, manager, coordinator_site_code="101")
    file = SimpleUploadedFile("CLARITY-1 protocol.pdf", SAMPLE_PROTOCOL.read_bytes())
    document = upload_document(study=study, actor=manager, file=file, document_type="protocol")
    if settings.AI_ENABLED:
        inputs = {"protocol_document_id": document.pk}
        start_run(study=study, actor=manager, task_type="protocol_ingestion", input_artifacts=inputs)
