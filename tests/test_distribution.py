"""What users install: the wheel and the compose file."""

import os
import re
import subprocess
import sys
import zipfile
from urllib.parse import urljoin
from urllib.request import urlopen

import pytest

from tests.support.programs import ROOT, require


@pytest.mark.slow
def test_the_wheel_serves_styled_pages_with_charts_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    assert (tmp_path / "site/dashboard/_assets/templates/base.html").exists()

    # With `-m`, the working directory comes before the editable install of the checkout.
    command = [sys.executable, "-m", "dashboard", "serve", "--demo", "--port", "0"]
    environ = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}
    with subprocess.Popen(
        command, cwd=tmp_path / "site", env=environ, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            incident = re.search(r'href="(/incidents/\d+/)"', urlopen(url).read().decode())[1]
            page = urlopen(urljoin(url, incident)).read().decode()
            assets = re.findall(r'"(/static/[^"]+)"', page)
            assert any("plotly" in asset for asset in assets)
            assert any(".css" in asset for asset in assets)
            assert all(urlopen(urljoin(url, asset)).read() for asset in assets)
            assert urlopen(urljoin(url, f"{incident}report/pdf/")).read().startswith(b"%PDF")
        finally:
            server.terminate()


def test_compose_accepts_the_file_once_secrets_are_given(tmp_path):
    compose = require(
        "docker-compose", "micromamba create -p ./.tools -c conda-forge docker-compose"
    )
    (tmp_path / "docker-compose.yml").write_bytes((ROOT / "docker-compose.yml").read_bytes())

    def config(settings):
        (tmp_path / ".env").write_text("\n".join(f"{name}=x" for name in settings))
        command = [compose, "config", "--services"]
        return subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)

    assert config([]).returncode != 0
    accepted = config(
        ["POSTGRES_PASSWORD", "NODEGAP_SECRET_KEY", "NODEGAP_ALLOWED_HOSTS", "NODEGAP_BASE_URL"]
    )
    assert {"web", "worker", "beat", "redis", "postgres"} <= set(accepted.stdout.split())
