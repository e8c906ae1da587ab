import re

import yaml
from django.core import mail

from metricis.core.mailers import parse_mailer_url
from tests.shared import ROOT

# The image sets the data directory, the supervisor sets the cluster id, and the demo is not for production.
NOT_FOR_COMPOSE = {"METRICIS_DATA_DIR", "METRICIS_CLUSTER_ID", "METRICIS_DEMO_PASSWORD"}


def test_compose_passes_every_documented_variable():
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    documented = set(re.findall(r"`((?:METRICIS|AI|ANTHROPIC)_[A-Z_]+)`", manual)) - {"METRICIS_SHARED_DIR"}
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]

    assert "ANTHROPIC_API_KEY" in documented
    for name in ("web", "worker"):
        assert documented - set(services[name]["environment"]) <= NOT_FOR_COMPOSE


def test_the_mail_url_configures_the_default_mailer(settings):
    settings.MAILERS = {"default": parse_mailer_url("smtp+tls://name:p%40ss@localhost:2587")}

    mailer = mail.mailers["default"]

    assert (mailer.host, mailer.port, mailer.use_tls) == ("localhost", 2587, True)
    assert (mailer.username, mailer.password, mailer.timeout) == ("name", "p@ss", 20)
