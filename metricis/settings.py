"""Settings. Everything an operator can change is an environment variable: see docs/settings.md."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
import platformdirs
from django.utils.csp import CSP

from metricis.core.mailers import parse_mailer_url
from metricis.core.secrets import get_or_create_secret

env = environ.Env()

PACKAGE_DIR = Path(__file__).resolve().parent
# A built package carries templates/ and static/ inside it; a checkout keeps them beside it.
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent
DATA_DIR = Path(env.str("METRICIS_DATA_DIR", "") or platformdirs.user_data_dir("metricis")).resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
DOCUMENT_DIR = Path(env.str("METRICIS_DOCUMENT_DIR", "") or DATA_DIR / "documents")

DEBUG = False
SECRET_KEY = env.str("METRICIS_SECRET_KEY", "") or get_or_create_secret(DATA_DIR / "secret_key", 50)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]

# Setting the public address is what makes an installation a production one.
PUBLIC_URL = env.str("METRICIS_URL", "").rstrip("/")
if PUBLIC_URL:
    public = urlsplit(PUBLIC_URL)
    if public.scheme != "https" or not public.hostname or public.path:
        raise SystemExit(
            "METRICIS_URL must be an https address with no path, such as https://trials.example.org"
        )
    ALLOWED_HOSTS.append(public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = public.netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

PROJECT_APPS = [
    "metricis.jobs",
    "metricis.audit",
    "metricis.accounts",
    "metricis.studies",
    "metricis.design",
    "metricis.design.catalogue",
    "metricis.exchange",
    "metricis.library",
    "metricis.participants",
    "metricis.cohorts",
    "documents",
    "changesets",
    "changesets.comments",
    "changesets.design_editor",
    "ai_assistant",
    "ai_assistant.amendments",
    "ai_assistant.llm",
    "ai_assistant.oversight",
    "ai_assistant.plans",
    "metricis.operations",
]
INSTALLED_APPS = [
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "auditlog",
    "axes",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_filters",
    "django_htmx",
    "django_q",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    *PROJECT_APPS,  # last, as their admin pages replace some of the libraries'
]

# Dotted paths to each app's list of (code, label) audit actions.
AUDIT_ACTIONS = [
    "ai_assistant.amendments.audit_actions.actions",
    "ai_assistant.audit_actions.actions",
    "ai_assistant.oversight.audit_actions.actions",
    "ai_assistant.plans.audit_actions.actions",
    "changesets.audit_actions.actions",
    "changesets.comments.audit_actions.actions",
    "changesets.design_editor.audit_actions.actions",
    "documents.audit_actions.actions",
    "metricis.accounts.audit_actions.actions",
    "metricis.audit.audit_actions.actions",
    "metricis.cohorts.audit_actions.actions",
    "metricis.design.audit_actions.actions",
    "metricis.exchange.audit_actions.actions",
    "metricis.library.audit_actions.actions",
    "metricis.operations.audit_actions.actions",
    "metricis.participants.audit_actions.actions",
    "metricis.studies.audit_actions.actions",
]
# Maps a search of the audit trail to the ids of the design objects that it names.
AUDIT_OBJECT_RESOLVER = "changesets.audit_events.find_audit_object_ids"
# Returns the permission that the values of an audit entry on a finding, a run or oversight settings need.
AUDIT_PERMISSION_RESOLVER = "ai_assistant.oversight.audit_permissions.find_required_permission"
# The function that cites the source of each check in the data validation plan.
EXPORT_CITATION_PROVIDER = "changesets.citations.list_citations"
# Dotted paths to each app's list of `NavigationLink` objects.
SIDEBAR_LINKS = [
    "metricis.studies.navigation_links.SIDEBAR_LINKS",
    "metricis.participants.navigation_links.SIDEBAR_LINKS",
    "metricis.cohorts.navigation_links.SIDEBAR_LINKS",
    "changesets.navigation_links.SIDEBAR_LINKS",
    "changesets.design_editor.navigation_links.SIDEBAR_LINKS",
    "ai_assistant.navigation_links.SIDEBAR_LINKS",
    "ai_assistant.amendments.navigation_links.SIDEBAR_LINKS",
    "ai_assistant.oversight.navigation_links.SIDEBAR_LINKS",
]
ASSISTANT_TABS = [
    "metricis.studies.navigation_links.ASSISTANT_TABS",
    "documents.navigation_links.ASSISTANT_TABS",
    "changesets.navigation_links.ASSISTANT_TABS",
    "ai_assistant.navigation_links.ASSISTANT_TABS",
    "ai_assistant.plans.navigation_links.ASSISTANT_TABS",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "metricis.audit.context.track_request_middleware",
    "metricis.operations.metrics.measure_request_middleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "metricis.accounts.middleware.extend_session_middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "metricis.accounts.expired_sessions.keep_unsent_form_middleware",
    "metricis.core.submissions.DuplicateSubmissionMiddleware",
    "metricis.core.pages.ServiceErrorMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "metricis.urls"
WSGI_APPLICATION = "metricis.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["django.contrib.humanize.templatetags.humanize", "metricis.core.template_tags"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "metricis.studies.navigation.build_study_context",
            ],
        },
    }
]
FORM_RENDERER = "metricis.core.forms.MetricisFormRenderer"

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
WHITENOISE_USE_FINDERS = True

if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db("DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "metricis.sqlite3"}}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # IMMEDIATE makes writers queue for the lock at BEGIN, where they can wait, instead of failing midway.
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL",
    }
DATABASES["default"] |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}

CACHES = {
    # Shared by all processes: it records submitted forms, and counts attempts at one-time codes and resets.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "shared_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "local": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

# With no mail server, nothing is sent.
MAIL_CONFIGURED = bool(env.str("METRICIS_EMAIL_URL", ""))
MAILERS = {"default": parse_mailer_url(env.str("METRICIS_EMAIL_URL", "") or "dummymail://")}
DEFAULT_FROM_EMAIL = env.str(
    "METRICIS_EMAIL_FROM", f"metricis@{ALLOWED_HOSTS[-1] if PUBLIC_URL else 'localhost'}"
)

USE_I18N = False
TIME_ZONE = "UTC"

LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "account_login"
SESSION_COOKIE_AGE = 60 * env.int("METRICIS_IDLE_MINUTES", 30)
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "metricis.accounts.authentication.AccountBackend",
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "account/locked.html"
# An account locks whatever the address; a whole hospital behind one address must not.
SILENCED_SYSTEM_CHECKS = ["axes.W006"]
if not MAIL_CONFIGURED:  # an installation may run without mail
    SILENCED_SYSTEM_CHECKS.append("mail.E001")
ACCOUNT_ADAPTER = "metricis.accounts.adapters.AccountAdapter"
ACCOUNT_FORMS = {"login": "metricis.accounts.adapters.LoginForm"}
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = "Metricis: "
ACCOUNT_PASSWORD_RESET_TOKEN_GENERATOR = "django.contrib.auth.tokens.PasswordResetTokenGenerator"
ACCOUNT_REAUTHENTICATION_REQUIRED = ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_RATE_LIMITS = {"login": "120/m/ip", "login_failed": "60/m/ip,10/5m/key"}
PASSWORD_RESET_TIMEOUT = 3600
MFA_TOTP_ISSUER = "Metricis"
MFA_TOTP_TOLERANCE = 1
MFA_ALLOW_UNVERIFIED_EMAIL = True
SOCIALACCOUNT_PROVIDERS: dict[str, Any] = {}
if OIDC_URL := env.str("METRICIS_OIDC_URL", ""):
    provider = {
        "provider_id": "sso",
        "name": env.str("METRICIS_OIDC_NAME", "Single sign-on"),
        "client_id": env.str("METRICIS_OIDC_CLIENT_ID"),
        "secret": env.str("METRICIS_OIDC_SECRET"),
        "settings": {"server_url": OIDC_URL},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [provider], "OAUTH_PKCE_ENABLED": True}}
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
SECURE_CSP: dict[str, list[str]] = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "base-uri": [CSP.NONE],
    "object-src": [CSP.NONE],
    "form-action": [CSP.SELF, *(["{}://{}".format(*urlsplit(OIDC_URL))] if OIDC_URL else [])],
    "frame-ancestors": [CSP.NONE],
}
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000  # an edit form has an input for every part of every field

AUDITLOG_LOGENTRY_MODEL = "audit.AuditEntry"
AUDITLOG_STORE_JSON_CHANGES = True

# django-q2 only triggers jobs; metricis.jobs.queue claims them and takes up those that were interrupted.
Q_CLUSTER = {
    "name": "metricis",
    "orm": "default",
    "cache": "local",
    "workers": env.int("METRICIS_WORKERS", 4),
    "poll": 0.1,
    "timeout": 3600,
    "retry": 4 * 3600,
    "queue_limit": 1,
    "max_attempts": 1,
    "ack_failures": True,
    "save_limit": -1,
    "catch_up": False,
    "log_level": "WARNING",
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "metricis.accounts.tokens.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": [
        "metricis.core.parsers.BoundedJSONParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "metricis.core.api.ApiPagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_THROTTLE_CLASSES": ["metricis.accounts.tokens.PerProcessRateThrottle"],
    "DEFAULT_THROTTLE_RATES": {"user": env.str("METRICIS_API_RATE", "6000/minute")},
    "EXCEPTION_HANDLER": "metricis.core.api.handle_exception",
    "PAGE_SIZE": 100,
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Metricis API",
    "DESCRIPTION": "Send `Authorization: Token ...` with a token from `metricis token USERNAME`.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    # Without the enum hook, choices stay inline instead of competing for the name "Status".
    "POSTPROCESSING_HOOKS": [],
}

LOG_FORMAT = env.str("METRICIS_LOG_FORMAT", "json" if PUBLIC_URL else "plain")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": ["levelname", "name", "message"],
            "timestamp": True,
        },
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django.request": {"level": "ERROR"},
        "axes": {"level": "ERROR"},  # it would log what was typed as a user name; the trail has the rest
        "waitress.queue": {"level": "ERROR"},
        "django-q": {"handlers": ["console"], "propagate": False},
        "metricis.requests": {"level": "INFO" if LOG_FORMAT == "json" else "WARNING"},
    },
}
METRICS_TOKEN = env.str("METRICIS_METRICS_TOKEN", "")

AI_ENABLED = env.bool("AI_ENABLED", True)
AI_TASK_REGISTRY = "ai_assistant.registry.get_task_registry"
