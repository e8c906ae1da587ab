"""The production settings, plus an app that pauses a process at a breakpoint so that a test can kill it
there.
"""

from metricis.settings import *  # noqa: F403

INSTALLED_APPS += ["tests.faults.breakpoints.BreakpointConfig"]  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
