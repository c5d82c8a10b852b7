"""Text from AWS and from people stays text, and redaction leaves nothing private."""

import csv
import io
import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from capacity.core.findings import TemplateChange
from capacity.reports.diagnosis import markdown
from capacity.reports.diagnosis.wording import printable
from capacity.reports.incident import FORMATS
from dashboard.services import incidents
from dashboard.stored import to_json
from tests.support.cases import case_input
from tests.support.incident_reports import (
    SHORT,
    after,
    edited_incident,
    incident_of,
    json_of,
    squeezed,
    text_of,
)

NAME = "=cmd() <!channel> @here <img src=x> *Łódź* #panic() 東京"
WORDS = (
    "<!channel> <script>alert(1)</script> &amp; [link](https://example.com) ![i](x) **bold** _it_",
    '#panic("x") #import "@preview/a:1.0.0" $x^2$ `code` ``` | cell | \\ // gone /* too */ -- ~',
    "# heading",
    "12. item;=cmd() Łódź 東京",
)
MESSAGE = "\n".join(WORDS)
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def odd(tmp_path):
    replacements = {"workers": NAME, "Our system will be working": MESSAGE}
    incident = edited_incident(SHORT, tmp_path, replacements)
    incidents.add_note(incident, "@Łódź", f"=cmd()\r\n{MESSAGE}\x1b[2J\u202e", after(1))
    return incident


def assert_all_there(text):
    for words in (NAME, *WORDS):
        assert squeezed(words) in squeezed(text)
    assert not {"\x1b", "\u202e"} & set(text)


def test_html_and_markdown_gain_no_markup(odd):
    html = Page(text_of(odd, "html", 1))
    rendered = MARKDOWN.render(text_of(odd, "markdown", 1))
    for page in (html, Page(rendered)):
        assert_all_there(page.text)
        assert not page.tags & {"script", "img", "a", "ol", "s"}
    assert rendered.count("<h1>") == 1
    assert "<!channel>" not in text_of(odd, "markdown", 1)


def test_the_pdf_runs_none_of_it(odd):
    # CJK is drawn with a system font, which this machine need not have.
    text = squeezed(text_of(odd, "pdf", 1))
    for words in (NAME, *WORDS):
        assert squeezed(words.removesuffix("東京")) in text


def test_json_keeps_it_exactly(odd):
    report = json_of(odd, 1)
    assert report["subject"] == f"study/{NAME}"
    assert MESSAGE in report["failed_launches"][0]["message"]
    assert report["timeline"][-1]["text"] == f"=cmd()\r\n{MESSAGE}\x1b[2J\u202e"


def test_support_text_gains_no_lines(odd):
    text = text_of(odd, "support", 1)
    assert_all_there(text)
    assert "\n# heading" not in text


@pytest.mark.parametrize("delimiter", ",;")
def test_csv_holds_no_formula(odd, delimiter):
    text = text_of(odd, "csv", 1)
    assert_all_there(text.replace(";'", ";").replace('""', '"'))
    rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
    assert len(rows) == len(text.splitlines())
    assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))]


@given(st.text(st.sampled_from("ab12 \n\t.)(-+=*_`~#>|[]!<&;\\:/$ł東"), min_size=1))
def test_markdown_shows_any_text_as_it_is(words):
    page = Page(MARKDOWN.render(markdown.text(words)))
    assert page.tags <= {"p"}
    assert page.text.strip() == printable(words).strip()


IDS = re.compile(
    r"\b\d{12}\b|\b[a-z]+-[0-9a-f]{17}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
)


@pytest.mark.parametrize(
    ("case", "names"),
    [
        (SHORT, ["study", "workers"]),
        ("shared-reservation-other-physical-zone", ["ml"]),
        ("pods-wait-at-max-size", ["lab", "batch", "work/", "/second"]),
        (
            "daemonset-takes-the-margin",
            ["lab", "batch", "work/", "align", "agent", "node-0", "tests"],
        ),
        ("autoscaler-zero-label-tag-missing", ["research", "big", "work/"]),
        ("second-group-missing-from-aws-auth", ["dev-back-node", "dev-front-node"]),
        ("ready-nodes-lack-a-gpu", ["train", "llm", "llama"]),
        ("ray-custom-resource", ["tune", "eacdb073", "custom", "small", "large", "cluster.yaml"]),
    ],
)
def test_redaction_leaves_no_id_and_no_name(case, names):
    incident = incident_of(case, name="acme-research")
    note = f"{incident.subject} in {incident.account_id}: ask second.operator@example.com"
    incidents.add_note(incident, "first.operator", note, after(1))
    ids = {found for file in case_input(case).iterdir() for found in IDS.findall(file.read_text())}
    words = [*names, "acme-research", "first.operator", "second.operator"]
    private = re.compile("|".join(rf"\b{re.escape(word)}\b" for word in (*ids, *words)))

    assert len(set(private.findall(text_of(incident, "json", 1)))) > len(names)
    for form in FORMATS if case == SHORT else ("markdown", "json", "csv", "support"):
        assert private.findall(text_of(incident, form, 1, redact=True)) == []
    plain, hidden = json_of(incident, 1), json_of(incident, 1, redact=True)
    assert (hidden["impact"], hidden["periods"]) == (plain["impact"], plain["periods"])
    assert hidden["cause"]["rule"] == plain["cause"]["rule"]


def test_redaction_finds_odd_names_in_commands_and_unspaced_notes(tmp_path):
    name = "Łódź's 東京"
    incident = edited_incident("launch-suspended", tmp_path, {"workers": name})
    incidents.add_note(incident, "on-call", f"昨日{name}で停止", after(1))
    assert "東京" in incident.finding.fix.snippet
    text = json.dumps(json_of(incident, 1, redact=True), ensure_ascii=False)
    assert not re.search("Łódź|東京", text)
    assert "停止" in text


def test_redaction_finds_a_name_that_is_one_of_aws_words():
    report = json_of(incident_of("block-without-market-type"), redact=True)
    name = report["subject"]
    assert name.startswith("name-")
    assert f"--auto-scaling-group-name {name} " in report["cause"]["fix"]["snippet"]
    assert report["cause"]["evidence"][0]["text"].startswith(f"{name} requests")


def test_redaction_covers_a_template_change_and_keeps_its_meaning():
    incident = incident_of(SHORT)
    differences = (
        ("Placement.Tenancy", "default", "dedicated"),
        ("KeyName", "privatekey", None),
        ("TagSpecifications.0.Tags.0.Value", "privateteam", "private team"),
        ("ImageId", None, "resolve:ssm:/privatepath/ami"),
    )
    by = "arn:aws:sts::111122223333:assumed-role/privaterole/private.person"
    change = TemplateChange("privatetemplate", 1, 2, after(-185), by, differences)
    finding = replace(incident.finding, template_change=change)
    incident.evidence = to_json(replace(incident.stored_evidence, finding=finding))
    incident.save()
    text = text_of(incident, "json", redact=True)
    assert "private" not in text
    assert "Placement.Tenancy: default -> dedicated" in text
