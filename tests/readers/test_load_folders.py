"""Gzipped, wrongly encoded and broken files, named and in folders."""

import gzip
import io
import shutil
import tarfile
import tracemalloc

import pytest

from capacity.core.documents import InputError
from capacity.readers.load import limits, load_bytes, load_paths
from tests.support.cases import case_input
from tests.support.commands import diagnose_json, nodegap

SUBNETS = b'{"Subnets": []}'
CLUSTER = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: lab}\n"
BROKEN = "metadata:\n  name: x\n labels: [\n"


def test_gzipped_logs_are_found_in_nested_folders_and_archives_are_skipped(tmp_path):
    day = tmp_path / "AWSLogs/111122223333/CloudTrail/us-east-1/2026/03/02"
    day.mkdir(parents=True)
    (day / "log.json.gz").write_bytes(gzip.compress(SUBNETS))
    with tarfile.open(tmp_path / "chart.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("Chart.yaml"), io.BytesIO())
    loaded = load_paths([tmp_path])
    assert [(d.origin, d.data) for d in loaded.documents] == [
        (str(day / "log.json.gz"), {"Subnets": []})
    ]
    assert ["chart.tgz: skipped" in note for note in loaded.notes] == [True]


def test_gzip_over_the_limit_is_refused_without_being_kept(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 20 * limits.MIB)
    packed = gzip.compress(b" " * limits.MIB) * 1000
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 20 MiB when unpacked"):
        load_bytes("x.json.gz", packed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * limits.MIB


def test_unpacked_sizes_add_up(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TOTAL_BYTES", 2 * limits.MIB)
    for number in range(3):
        (tmp_path / f"{number}.json.gz").write_bytes(gzip.compress(SUBNETS + b" " * limits.MIB))
    with pytest.raises(InputError, match="together"):
        load_paths([tmp_path])


@pytest.mark.parametrize("kept", [12, -4])
def test_a_cut_gzip_beside_dumps_is_refused(tmp_path, kept):
    (tmp_path / "a.json").write_bytes(SUBNETS)
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(SUBNETS + b" " * 9000)[:kept])
    with pytest.raises(InputError, match=r"b\.json\.gz: the gzip data is cut short"):
        load_paths([tmp_path])


def test_names_that_differ_in_one_letter_never_become_one(tmp_path):
    text = CLUSTER + "nodeGroups:\n- name: Zürich\n- name: Zärich\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
        (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
        names = {pool["name"] for pool in diagnose_json(tmp_path)["pools"]}
        assert names == {"lab/Zürich", "lab/Zärich"}
    (tmp_path / "c.yaml").write_bytes(text.encode("cp1252"))
    run = nodegap("diagnose", tmp_path)
    assert run.exit_code == 2
    assert "c.yaml:5" in run.stderr
    assert "Save the file as UTF-8" in run.stderr


def test_an_unrelated_file_in_another_encoding_is_skipped(tmp_path):
    (tmp_path / "c.yaml").write_text(CLUSTER)
    (tmp_path / "AUTHORS").write_bytes("Zoë".encode("cp1252"))
    assert len(load_paths([tmp_path]).documents) == 1


@pytest.mark.parametrize("case", ["eksctl-self-managed-efa", "kueue-484gi-fits"])
@pytest.mark.parametrize(
    "start",
    [
        "apiVersion: v1\nkind: Service\n",
        "apiVersion: v2\n",  # Chart.yaml
        "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nref:\n  kind: Deployment\n",
    ],
)
def test_a_broken_manifest_that_no_rule_reads_costs_only_itself(tmp_path, case, start):
    shutil.copytree(case_input(case), tmp_path, dirs_exist_ok=True)
    before, status = diagnose_json(tmp_path), nodegap("diagnose", tmp_path).exit_code
    (tmp_path / "other.yaml").write_text(start + BROKEN)
    run, after = nodegap("diagnose", tmp_path), diagnose_json(tmp_path)
    assert run.exit_code == status
    assert after["findings"] == before["findings"]
    assert "other.yaml" in run.stderr + run.stdout
    assert any("not valid YAML" in entry["reason"] for entry in after["not_checked"])
    assert nodegap("diagnose", tmp_path / "other.yaml").exit_code == 2


@pytest.mark.parametrize(
    "start",
    [
        "apiVersion: batch/v1\nkind: Job\n",
        "apiVersion: karpenter.sh/v1\nkind: NodePool\n",
        "apiVersion: v1\nkind: Service\n---\napiVersion: apps/v1\nkind: Deployment\n",
        CLUSTER,
    ],
)
def test_a_broken_file_that_would_have_been_judged_is_refused(tmp_path, start):
    (tmp_path / "good.yaml").write_text(CLUSTER)
    (tmp_path / "other.yaml").write_text(start + BROKEN)
    assert nodegap("diagnose", tmp_path).exit_code == 2
