"""Converts `METRICIS_EMAIL_URL` to an entry of Django's `MAILERS` setting."""

from typing import Any

import environ

SMTP_TIMEOUT_SECONDS = 20


def parse_mailer_url(url: str) -> dict[str, Any]:
    """django-environ parses `url` into the deprecated `EMAIL_*` settings, which become backend options."""
    parsed = environ.Env.email_url_config(url)
    backend, options = parsed["EMAIL_BACKEND"], {}
    if ".smtp." in backend:
        options = {
            "host": parsed["EMAIL_HOST"],
            "port": parsed["EMAIL_PORT"],
            "username": parsed["EMAIL_HOST_USER"],
            "password": parsed["EMAIL_HOST_PASSWORD"],
            "use_tls": bool(parsed.get("EMAIL_USE_TLS")),
            "use_ssl": bool(parsed.get("EMAIL_USE_SSL")),
            "timeout": SMTP_TIMEOUT_SECONDS,
        }
    elif ".filebased." in backend:
        options = {"file_path": parsed["EMAIL_FILE_PATH"]}
    return {"BACKEND": backend, "OPTIONS": options}
