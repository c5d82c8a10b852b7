import gzip
import json
import re
import shutil
from datetime import datetime

import pytest
import yaml

from capacity.core.documents import InputError
from capacity.readers.load import limits, load_bytes
from tests.support.cases import case_input
from tests.support.commands import diagnose_json, nodegap, outcome

CASE = case_input("placement-group-11-of-16")
CLEAN = {path.stem: json.loads(path.read_text()) for path in sorted(CASE.iterdir())}


def as_json(data):
    return json.dumps(data, indent=4) + "\n"


def as_yaml(data):
    return yaml.dump(data, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))


def epoch(data):
    stamp = r'"(\d{4}-\d\d-\d\dT[\d:+]+)"'
    return re.sub(stamp, lambda m: str(datetime.fromisoformat(m[1]).timestamp()), as_json(data))


def bare(data):
    value = next(iter(data.values())) if len(data) == 1 else data
    return as_json([r["Instances"] for r in value] if "Reservations" in data else value)


def pages(data):
    (key, records), *_ = data.items()
    if not isinstance(records, list):
        return [data]
    return [{key: records[:1], "NextToken": "t"}, {key: records[1:]}]


FORMS = {
    "epoch": lambda data: epoch(data).encode(),
    "yaml": lambda data: as_yaml(data).encode(),
    "yaml-stream": lambda data: as_yaml(pages(data)).encode(),
    "powershell": lambda data: as_json(data).replace("\n", "\r\n").encode("utf-16"),
    "utf-16-bare": lambda data: as_yaml(data).encode("utf-16-le"),
    "bom": lambda data: as_json(data).encode("utf-8-sig"),
    "query": lambda data: bare(data).encode(),
    "query-yaml": lambda data: as_yaml(json.loads(bare(data))).encode(),
    "gzip": lambda data: gzip.compress(json.dumps(data).encode()),
    "gzip-utf-16": lambda data: gzip.compress(as_yaml(data).encode("utf-16")),
    "chat": lambda data: f"```json\n{as_json(data)}```".encode(),
    "terminal": lambda data: f"$ aws ec2 describe-things\n{as_json(data)}".encode(),
}


@pytest.fixture(scope="module")
def clean():
    return outcome(diagnose_json(CASE))


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_same_result(form, tmp_path, clean):
    for number, data in enumerate(reversed(CLEAN.values())):
        (tmp_path / f"out{number}").write_bytes(FORMS[form](data))
    assert outcome(diagnose_json(tmp_path)) == clean


@pytest.mark.parametrize(
    "form", ["epoch", "yaml", "yaml-stream", "powershell", "bom", "query", "gzip"]
)
def test_appended_outputs_on_standard_input(form, clean):
    appended = b"".join(map(FORMS[form], [*CLEAN.values(), {"Subnets": []}]))
    assert outcome(diagnose_json("-", stdin=appended)) == clean


def test_a_next_token_means_incomplete(tmp_path):
    shutil.copytree(CASE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "instances.json").write_text(as_json(CLEAN["instances"] | {"NextToken": "t"}))
    report = diagnose_json(tmp_path)
    assert report["scopes"][0]["coverage"]["instances"] == "partial"
    assert any("instances.json has a NextToken" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("groups.json", "", "empty"),
        ("groups.json", as_json(CLEAN["groups"])[:700], "cut short"),
        ("groups.json", '{\n    "AutoSc', "cut short"),
        ("groups", as_json(CLEAN["groups"])[:700] + as_json(CLEAN["zones"]), "cut short"),
        ("groups.txt", bare(CLEAN["groups"])[:700], "cut short"),
        ("groups.yaml", as_yaml(CLEAN["groups"])[:-9], "cut short"),
        ("groups.log", "Here it is\n" + as_json(CLEAN["groups"]), "other text"),
        ("r.txt", "-" * 40 + "\n|   DescribeCapacityReservations   |\n", "--output table"),
        ("r.txt", "CAPACITYRESERVATIONS\tus-east-1a\t5\n", "--output text"),
        ("r.json", '{"CapacityReservations": [{"State": "active"}]}', "lacks"),
        ("job.yaml", "apiVersion: v1\nkind: Pod\n  bad: [\n", "job.yaml:3"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_among_good_ones_is_refused(tmp_path, name, text, cause):
    shutil.copytree(CASE, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text(text)
    run = nodegap("diagnose", tmp_path)
    assert (run.exit_code, run.stdout) == (2, "")
    assert name in run.stderr
    assert cause in run.stderr


def test_unrelated_files_are_skipped_with_a_note(tmp_path, clean):
    shutil.copytree(CASE, tmp_path / "dump")
    unrelated = {
        "dump/README.md": b'# Notes\n```\n{"AutoScalingGroups": [\n```\n',
        "dump/chart.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        "dump/.gitkeep": b"",
        "dump/__init__.py": b"",
        "dump/package.json": b'{"name": "x"}',
        "dump/tsconfig.json": b'{\n  // strict\n  "a": 1}',
        "dump/setup.cfg": b"[metadata]\nname = x\n",
        "dump/none.json": b"[]",
        "user-data.txt": b"MIME-Version: 1.0\n\n--PART\nA: b\n---\napiVersion: v1\nkind: X\n",
        "values.yaml": b"",
        "broken.yaml": b"a: [",
    }
    for name, data in {**unrelated, ".git/x.json": b'{"Subnets": ['}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    report = diagnose_json(tmp_path)
    assert outcome(report) == clean
    assert {n.partition(": skipped")[0] for n in report["notes"]} == {
        str(tmp_path / n) for n in unrelated
    }


def test_a_template_is_not_checked_and_nothing_usable_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("name: x\n")
    assert nodegap("diagnose", tmp_path).exit_code == 2
    (tmp_path / "job.yaml").write_text(
        "{{- if .Values.on }}\napiVersion: v1\nkind: Pod\n{{- end }}\n"
    )
    assert any("template" in entry["reason"] for entry in diagnose_json(tmp_path)["not_checked"])


def test_yaml_keeps_text_tags_merges_and_lines():
    text = "a: &a\n  v: 1.30\n  id: 012345678901\n"
    text += "b:\n  <<: *a\n  n: [2, true, !Ref X, !GetAtt A.B.C]\n"
    (document,) = load_bytes("x.yaml", text.encode()).documents
    tags = [{"Ref": "X"}, {"Fn::GetAtt": ["A", "B.C"]}]
    assert document.data["b"] == {"v": "1.30", "id": "012345678901", "n": [2, True, *tags]}
    assert (document.locate("a", "id").line, document.locate("b", "n", 2).line) == (3, 6)


def test_a_dump_on_one_line_is_neither_indexed_nor_quoted():
    (document,) = load_bytes("x.json", json.dumps({"items": [{"a": 1}] * 999}).encode()).documents
    location = document.locate("items", 500, "a")
    assert (len(document.key_lines), location.line, location.text) == (1, 1, "")


def test_json_has_lines_too():
    text = '{"x": 1}\n{\n "a\\"": [\n  1,\n  {"b":\n   []},\n  "}"\n ],\n "c": null\n}'
    _, document = load_bytes("x.json", text.encode()).documents
    paths = [(), ('a"',), ('a"', 0), ('a"', 1, "b"), ('a"', 2), ("c",)]
    assert [document.locate(*path).line for path in paths] == [2, 3, 4, 5, 7, 9]


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        "[" * 200 + "]" * 200,
        "a: " + "[" * 100_000,
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
        " " * 200_001,
    ],
    ids=["open", "deep", "deep-yaml", "aliases", "deep-aliases", "large"],
)
def test_limits(text, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 200_000)
    with pytest.raises(InputError, match="limit"):
        load_bytes("x", text.encode())


def write_moved(folder, prefix="", account="111122223333", region="us-east-1", skip=()):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in CLEAN.items():
        text = as_json(data).replace("111122223333", account).replace("us-east-1", region)
        if name not in skip:
            (folder / f"{prefix}{name}.json").write_text(text)


def causes(report):
    errors = (f for f in report["findings"] if f["severity"] == "error")
    return sorted((f["account"], f["region"], f["usd_per_hour"]) for f in errors)


@pytest.mark.parametrize("flat", [False, True])
def test_several_accounts_and_regions(tmp_path, flat):
    places = [
        ("011122223333", "us-east-1"),
        ("111122223333", "eu-west-1"),
        ("111122223333", "us-east-1"),
    ]
    for number, (account, region) in enumerate(places):
        write_moved(tmp_path / ("" if flat else f"{number}"), f"{number}-", account, region)
    assert causes(diagnose_json(tmp_path)) == [(*place, 156.06) for place in places]
    assert causes(diagnose_json(tmp_path, "--region", "eu-west-1")) == [(*places[1], 156.06)]


def test_shared_resources_make_no_second_account(tmp_path):
    write_moved(tmp_path, skip=["identity"])
    for name in ("reservations", "subnets"):
        (tmp_path / f"{name}.json").write_text(as_json(CLEAN[name]).replace("1111", "9999"))
    assert [scope["account"] for scope in diagnose_json(tmp_path)["scopes"]] == ["111122223333"]


def test_one_empty_answer_does_not_stand_for_two_regions(tmp_path):
    write_moved(tmp_path, "a", skip=["reservations"])
    write_moved(tmp_path, "b", region="eu-west-1", skip=["reservations"])
    (tmp_path / "none.json").write_text('{"CapacityReservations": []}')
    assert not any("reservations" in s["coverage"] for s in diagnose_json(tmp_path)["scopes"])


def test_a_config_joins_the_region_that_it_names(tmp_path):
    write_moved(tmp_path / "a")
    write_moved(tmp_path / "b", region="eu-west-1")
    (tmp_path / "cluster.yaml").write_text(
        "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n"
        "metadata: {name: lab, region: eu-west-1}\nmanagedNodeGroups: [{name: new}]\n"
    )
    (pool,) = (pool for pool in diagnose_json(tmp_path)["pools"] if pool["name"] == "lab/new")
    assert (pool["account"], pool["region"]) == ("111122223333", "eu-west-1")
