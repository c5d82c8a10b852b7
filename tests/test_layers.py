"""Rules of the dashboard's layout that import-linter's contracts cannot express."""

import ast
from pathlib import Path

import pytest

DASHBOARD = Path(__file__).resolve().parent.parent / "dashboard"
WRITES = {"save", "delete", "create", "get_or_create", "update_or_create", "atomic"}
WRITES |= {"bulk_create", "bulk_update", "select_for_update"}
QUERIES = {"objects", "exclude", "all", "first", "exists", "select_related", "order_by"}


def attributes(source):
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)]


def writes(source):
    """Dicts have `update` too, so it counts only on a manager or on the result of a call."""
    for node in attributes(source):
        on_rows = isinstance(node.value, ast.Call) or ast.unparse(node.value).endswith(".objects")
        if node.attr in WRITES or (node.attr == "update" and on_rows):
            yield ast.unparse(node)


def queries(source):
    for node in attributes(source):
        text = ast.unparse(node)
        if node.attr in QUERIES or (node.attr == "filter" and text != "register.filter"):
            yield text


def found(check, package):
    paths = list((DASHBOARD / package).rglob("*.py"))
    assert paths
    return [f"{path.name}: {text}" for path in paths for text in check(path.read_text())]


def test_views_leave_writing_to_services():
    assert found(writes, "views") == []


def test_template_tags_make_no_query():
    assert found(queries, "templatetags") == []


def test_the_dashboard_takes_only_the_public_names_of_the_rules():
    names = {
        alias.name
        for path in DASHBOARD.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module == "capacity.rules"
        for alias in node.names
    }
    assert names <= {"diagnose", "RULES", "rule_title"}


@pytest.mark.parametrize(
    ("check", "source"),
    [
        (writes, "row.delete()"),
        (writes, "Pool.objects.filter(pk=1).update(intended=2)"),
        (queries, "incident.deliveries.filter(state='sent')"),
    ],
)
def test_the_checks_notice_a_breach(check, source):
    assert list(check(source))
