import atexit
import os
import shutil
import tempfile

os.environ["METRICIS_DATA_DIR"] = tempfile.mkdtemp(prefix="metricis-test-")
atexit.register(shutil.rmtree, os.environ["METRICIS_DATA_DIR"], ignore_errors=True)
# A developer's own key and switches must never reach a test.
for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AI_"))]:
    del os.environ[name]

from metricis.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # spares every test client a scan of the static files
