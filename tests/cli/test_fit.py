import json

import pytest
from click.testing import CliRunner

from dashboard.cli import main


def fit(*arguments):
    return CliRunner().invoke(main, ["fit", *arguments])


def test_it_shows_where_memory_and_cpu_go():
    result = fit("r7i.16xlarge")
    assert result.exit_code == 0
    for text in ("512 GiB", "kube-reserved", "8,362 MiB", "484Gi", "63.77", "465Gi"):
        assert text in result.stdout


@pytest.mark.parametrize(
    ("arguments", "verdict", "status"),
    [
        ("--memory 484Gi --cpu 62", "fits", 0),
        ("--memory 490Gi", "too close to call", 0),
        ("--memory 484Gi --daemonset-memory 2Gi", "too close to call", 0),
        ("--memory 484Gi --huge-pages 20Gi", "never fits", 1),
        ("--memory 490Gi --ami-family bottlerocket --max-pods 110", "fits", 0),
        ("--memory 500Gi", "never fits", 1),
        ("--memory 1Gi --cpu 64", "never fits", 1),
        ("--gpus 1", "never fits", 1),
    ],
)
def test_verdicts(arguments, verdict, status):
    result = fit("r7i.16xlarge", *arguments.split(), "--format", "json")
    assert (json.loads(result.stdout)["verdict"], result.exit_code) == (verdict, status)
    assert f"Verdict: {verdict}" in fit("r7i.16xlarge", *arguments.split()).stdout


def test_a_type_that_the_catalogue_lacks_is_a_note():
    result = fit("r7i.16xlarg", "--memory", "1Gi")
    assert result.exit_code == 0
    assert "not in the bundled catalogue" in result.stdout
    assert "r7i.16xlarge" in result.stdout


def test_a_bad_quantity_is_refused():
    result = fit("r7i.16xlarge", "--memory", "500GB")
    assert result.exit_code == 2
    assert "'500GB' is not a quantity" in result.stderr
