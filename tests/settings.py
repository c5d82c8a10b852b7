"""The product's own settings, away from the data and configuration of whoever runs the tests."""

import atexit
import os
import shutil
import tempfile

for _name in list(os.environ):
    if _name.startswith("NODEGAP_") or _name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):
        del os.environ[_name]
os.environ["NODEGAP_DATA_DIR"] = _folder = tempfile.mkdtemp(prefix="nodegap-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)

from dashboard.settings import *  # noqa: E402, F403
from dashboard.settings import DATABASES  # noqa: E402

# A file, because threads and live servers must lock as they do in the product.
DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
