"""What a report says: its totals, its gaps, and what it does not know."""

import csv
import io
import re
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest

from capacity.reports.incident import FORMATS, chart
from dashboard.models import Activity, Pool, Reservation, ScopeData
from dashboard.services import incidents
from dashboard.services.incidents import reports
from dashboard.services.maintenance import retention
from dashboard.services.polling import storing
from tests.support.incident_reports import (
    FIXED,
    SHORT,
    after,
    incident_of,
    json_of,
    squeezed,
    text_of,
)
from tests.support.store import snapshot_of

DOCUMENTS = ("markdown", "html", "pdf")
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def ended():
    """Short from 09:00:24, polled 12:00 to 12:30 and 13:30 to 13:33, and whole at 13:36."""
    incident_of(SHORT, 0, 30, continuous=True)
    incident_of(SHORT, 90, 93)
    return incident_of(FIXED, 96)


def test_totals_equal_a_hand_calculation(ended):
    # 2 h 59 min 36 s reconstructed + 30 min + 6 min observed = 12,936 s = 3.59333 h.
    # x 5 nodes = 17.967 node-hours; x 8 GPUs = 143.733; x $31.212 a node = $560.78.
    report = json_of(ended, 200)
    assert report["impact"] == {
        "seconds": 12_936 + 3_600,
        "node_hours": 17.967,
        "gpu_hours": 143.733,
        "usd": 560.78,
        "usd_complete": False,
        "rate": {
            "usd_per_hour": 31.212,
            "source": "On-Demand list price of p3dn.24xlarge (Linux/UNIX) in us-east-1",
            "estimate": True,
        },
    }
    assert (report["state"], report["ending"]) == ("resolved", "recovered")
    assert report["not_observed"] == [
        {"start": after(30).isoformat(), "end": after(90).isoformat()}
    ]


@pytest.mark.parametrize("form", DOCUMENTS)
def test_a_document_has_every_part(ended, form):
    incidents.add_note(ended, "on-call", "Dropped the placement group.", after(95))
    text = squeezed(text_of(ended, form, 200).replace("\\", ""))
    for part in (
        "got 11 of the 16 p3dn.24xlarge instances",
        "The incident recovered at 2026-03-02 13:36 UTC, after 4 h 35 min",
        "at least 18.0 node-hours (143.7 GPU-hours)",
        "an estimated $560.78 or more",
        "and 1 h was not observed",
        "$31.212 an hour for each reserved slot. Source: On-Demand list price",
        "This is likely",
        "InsufficientInstanceCapacity",
        "capacityReservationID: cr-07db8106e0dbb9593",
        "on-call: Dropped the placement group.",
        "Reconstructed: 2026-03-02 09:00 to 12:00 UTC",
        "Not observed: 2026-03-02 12:30 to 13:30 UTC (1 h)",
        "No recent launch failed because of a quota.",
        "no Kubernetes data",
    ):
        assert squeezed(part) in text


def test_one_poll_shows_the_hours_before_it_with_their_cost():
    report = json_of(incident_of(SHORT))
    assert report["reconstructed"] == [
        {"start": "2026-03-02T09:00:24+00:00", "end": "2026-03-02T12:00:00+00:00"}
    ]
    assert report["impact"]["usd"] == 467.14  # 10,776 s x $156.06 an hour
    assert "2 h 59 min is reconstructed" in report["summary"]


@pytest.mark.parametrize("case", [SHORT, "daemonset-takes-the-margin"])
def test_silence_since_the_last_poll_is_not_counted_as_trouble(case):
    incident = incident_of(case)
    then, later = json_of(incident), json_of(incident, 100_000)
    assert later["impact"] | {"usd_complete": None} == then["impact"] | {"usd_complete": None}
    assert later["not_observed"][-1]["end"] == later["generated_at"]
    assert "last seen, at 2026-03-02 12:00 UTC. Its state now is unknown." in later["summary"]


@pytest.mark.parametrize(
    ("case", "reason"),
    [("zone-out-of-capacity", "no rate applies"), ("block-without-market-type", "no price")],
)
def test_an_unknown_cost_is_never_zero(case, reason):
    incident = incident_of(case, 0, 3)
    text = text_of(incident, "markdown", 3)
    assert json_of(incident, 3)["impact"]["usd"] is None
    assert "ost:** unknown" in text
    assert reason in text
    assert "$" not in text.partition("## Cause")[0]


@pytest.mark.parametrize(
    ("case", "words"),
    [("daemonset-takes-the-margin", "fits no node"), ("ray-custom-resource", "never be placed")],
)
def test_a_subject_that_is_no_pool_has_no_node_count(case, words):
    incident = incident_of(case, 0, 3)
    impact = json_of(incident, 3)["impact"]
    assert (impact["node_hours"], impact["gpu_hours"], impact["usd"]) == (None, None, None)
    for form in FORMATS:
        text = text_of(incident, form, 3)
        assert squeezed(words) in squeezed(text)
        assert "node-hours" not in text.lower()
        assert "None" not in text


def test_it_is_whole_after_deletion_and_pruning():
    incident = incident_of(SHORT, 0, 3)
    before = json_of(incident, 3)
    for minute in (6, 9, 12):
        empty = replace(snapshot_of(SHORT, after(minute)), pools=[], reservations={}, activities={})
        storing.store_snapshot(incident.scope, empty)
    ended = {form: text_of(incident, form, 20) for form in FORMATS}

    retention.prune(after(20) + timedelta(days=5000))
    assert not Pool.objects.exists()
    assert not Activity.objects.exists()
    Reservation.objects.all().delete()
    ScopeData.objects.all().delete()

    assert {form: text_of(incident, form, 20) for form in FORMATS} == ended
    report = json_of(incident, 20)
    assert report["ending"] == "resource-deleted"
    for key in ("cause", "ruled_out", "not_checked", "reservation", "failed_launches"):
        assert report[key] == before[key]
        assert report[key]


def test_the_chart_shades_the_shortfall_and_leaves_a_gap(ended):
    drawing = ElementTree.fromstring(chart.svg(reports.build(ended, after(200))))

    def extents(colour):
        boxes = (box for box in drawing.iter(f"{SVG}rect") if box.get("fill") == colour)
        return [(float(b.get("x")), float(b.get("x")) + float(b.get("width"))) for b in boxes]

    ((gap_start, gap_end),) = extents(chart.BLIND)
    assert (gap_end - gap_start) / (chart.RIGHT - 40) == pytest.approx(60 / 276, abs=0.001)
    shaded = extents(chart.SHORTFALL)
    assert all(end <= gap_start + 0.1 or start >= gap_end - 0.1 for start, end in shaded)
    assert sum(end - start for start, end in shaded) == pytest.approx(740 * 216 / 276, abs=1)
    rebuilt, before, later = drawing.findall(f"{SVG}path[@class='obtained']")
    assert [bool(line.get("stroke-dasharray")) for line in (rebuilt, before)] == [True, False]
    assert before.get("d").endswith(f"H{gap_start}")
    assert later.get("d").startswith(f"M{gap_end:.1f} ")


def test_the_csv_is_in_order_and_adds_up_to_the_totals(ended):
    rows = list(csv.DictReader(io.StringIO(text_of(ended, "csv", 200))))
    assert [row["time"] for row in rows] == sorted(row["time"] for row in rows)
    assert [row["kind"] for row in rows].count("launch-failed") == 14
    (blind,) = (row for row in rows if row["kind"] == "not-observed")
    assert blind["obtained"] == blind["nodes_missing"] == blind["usd_per_hour"] == ""
    node_time = sum(
        (
            (datetime.fromisoformat(row["until"]) - datetime.fromisoformat(row["time"]))
            * int(row["nodes_missing"])
            for row in rows
            if row["nodes_missing"]
        ),
        timedelta(),
    )
    assert node_time == 5 * timedelta(seconds=12_936)


def test_the_support_text_has_what_aws_asks_for_and_no_notes(ended):
    incidents.add_note(ended, "on-call", "Between us.", after(95))
    text = text_of(ended, "support", 200)
    latest = ended.failed_launches[0]
    for part in (
        "Account: 111122223333",
        "us-east-1a (use1-az3)",
        "cr-07db8106e0dbb9593 (active, targeted",
        "5 of 16 slots free",
        "2026-03-02 09:00:24 to 2026-03-02 13:36:00",
        "11 of 16 instances",
        latest.message,
        f"{latest.ref}  2026-03-02 11:59:00",
    ):
        assert part in text
    assert "Between us" not in text
    assert "$" not in text


def test_the_manual_names_every_json_key_and_csv_column(ended):
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    report = json_of(ended, 200)
    lists = ("timeline", "periods", "failed_launches", "not_observed", "ruled_out")
    parts = [report, report["impact"], report["reservation"], *(report[key][0] for key in lists)]
    names = {key for part in parts for key in part}
    names.update(text_of(ended, "csv", 200).splitlines()[0].split(","))
    assert names - set(re.findall(r"`(?:\w+\.)?(\w+)`", manual)) == set()
