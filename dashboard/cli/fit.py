"""`nodegap fit`: what a node of one type offers to pods."""

from __future__ import annotations

import json
from difflib import get_close_matches
from typing import Any

import click

from capacity.analysis.kubernetes.allocatable import NVIDIA_GPU, Band, Budget, Estimate, estimate
from capacity.analysis.kubernetes.fit import Verdict, verdict_on
from capacity.core import catalogue
from capacity.core.kubernetes.quantities import CPU, MEMORY, amount, describe, spell
from capacity.core.pools import NodeSettings

_WORDS = {
    Verdict.NEVER: "never fits",
    Verdict.CLOSE: "too close to call",
    Verdict.FITS: "fits",
}


class Quantity(click.ParamType[int]):
    name = "quantity"

    def __init__(self, resource: str) -> None:
        self._resource = resource

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return amount(self._resource, value)
        except ValueError as error:
            self.fail(f"{error}; write it as Kubernetes does, such as 500Gi or 250m", param, ctx)


@click.command("fit")
@click.argument("instance_type")
@click.option("--memory", type=Quantity(MEMORY), help="The pod's memory request, such as 500Gi.")
@click.option("--cpu", type=Quantity(CPU), help="The pod's CPU request, such as 62 or 500m.")
@click.option("--gpus", type=click.IntRange(min=0), help="The pod's nvidia.com/gpu request.")
@click.option(
    "--daemonset-memory",
    type=Quantity(MEMORY),
    default="0",
    help="Memory that DaemonSets request on each node.",
)
@click.option(
    "--daemonset-cpu",
    type=Quantity(CPU),
    default="0",
    help="CPU that DaemonSets request on each node.",
)
@click.option(
    "--ami-family",
    type=click.Choice(["AL2023", "AL2", "Bottlerocket"], case_sensitive=False),
    default="AL2023",
    show_default=True,
)
@click.option(
    "--max-pods",
    type=click.IntRange(min=1),
    help="The node's maximum number of pods. Bottlerocket reserves memory by it.",
)
@click.option("--huge-pages", type=Quantity(MEMORY), help="Memory set aside as huge pages.")
@click.option("--format", "output", type=click.Choice(["text", "json"]), default="text")
def command(
    instance_type: str,
    memory: int | None,
    cpu: int | None,
    gpus: int | None,
    daemonset_memory: int,
    daemonset_cpu: int,
    ami_family: str,
    max_pods: int | None,
    huge_pages: int | None,
    output: str,
) -> None:
    """Show what an EKS node of INSTANCE_TYPE offers to pods, and whether a request fits.

    Exits with 1 if the request never fits.
    """
    info = catalogue.instance_type(instance_type.lower())
    settings = NodeSettings(ami_family=ami_family, max_pods=max_pods)
    size = info and estimate(info, settings, huge_pages)
    given = {MEMORY: memory, CPU: cpu, NVIDIA_GPU: gpus}
    requests = {resource: value for resource, value in given.items() if value is not None}
    daemons = {MEMORY: daemonset_memory, CPU: daemonset_cpu}
    report: dict[str, Any] = {"instance_type": instance_type, "ami_family": ami_family}
    report |= _report(size, daemons, requests) if size else _unknown(instance_type)
    click.echo(json.dumps(report, indent=2) if output == "json" else "\n".join(_lines(report)))
    if report["verdict"] == _WORDS[Verdict.NEVER]:
        raise SystemExit(1)


def _unknown(instance_type: str) -> dict[str, Any]:
    note = f"{instance_type!r} is not in the bundled catalogue, so nothing was checked."
    if nearest := get_close_matches(instance_type, catalogue.type_names(), n=1, cutoff=0.8):
        note += f" The nearest name is {nearest[0]}."
    return {"resources": {}, "verdict": None, "notes": [note]}


def _report(size: Estimate, daemons: dict[str, int], requests: dict[str, int]) -> dict[str, Any]:
    budgets = {MEMORY: size.memory, CPU: size.cpu}
    if size.devices[NVIDIA_GPU] or NVIDIA_GPU in requests:
        count = size.devices[NVIDIA_GPU]
        budgets[NVIDIA_GPU] = Budget(count, (), Band.exactly(count))
    rooms = {r: budget.band.less(daemons.get(r, 0)) for r, budget in budgets.items()}
    verdicts = {r: verdict_on(request, rooms[r]) for r, request in requests.items()}
    resources = {
        resource: {
            "nominal": budget.nominal,
            "deductions": {name: value for name, value in budget.deductions if value},
            "allocatable": budget.band.likely,
            "allocatable_range": [budget.band.low, budget.band.high],
            "daemonsets": daemons.get(resource, 0),
            "largest_safe_request": spell(resource, rooms[resource].low),
            "request": requests.get(resource),
            "verdict": _WORDS[verdicts[resource]] if resource in verdicts else None,
        }
        for resource, budget in budgets.items()
    }
    assumed = spell(MEMORY, max(0, size.karpenter_memory - daemons[MEMORY]))
    notes = [
        "Until Karpenter has seen a node of this type, it launches one only for requests of "
        f"{assumed} or less."
    ]
    if not any(daemons.values()):
        notes.append("DaemonSets are not counted: give --daemonset-memory and --daemonset-cpu.")
    verdict = _WORDS[min(verdicts.values())] if verdicts else None
    return {"resources": resources, "verdict": verdict, "notes": notes}


def _lines(report: dict[str, Any]) -> list[str]:
    if not report["resources"]:
        return [f"Note: {note}" for note in report["notes"]]
    lines = [f"{report['instance_type']} on EKS with {report['ami_family']}"]
    for resource, facts in report["resources"].items():
        lines += ["", resource, *(f"  {name:<26}{value}" for name, value in _rows(resource, facts))]
    lines += ["", *report["notes"]]
    return [*lines, "", f"Verdict: {report['verdict']}"] if report["verdict"] else lines


def _rows(resource: str, facts: dict[str, Any]) -> list[tuple[str, str]]:
    low, high = (describe(resource, value) for value in facts["allocatable_range"])
    likely = describe(resource, facts["allocatable"])
    rows = [("nominal", describe(resource, facts["nominal"]))]
    rows += ((f"- {name}", describe(resource, v)) for name, v in facts["deductions"].items())
    rows.append(("= allocatable", likely if low == high else f"about {likely} ({low} to {high})"))
    if facts["daemonsets"]:
        rows.append(("- DaemonSets", describe(resource, facts["daemonsets"])))
    rows.append(("largest safe request", facts["largest_safe_request"]))
    if facts["verdict"]:
        rows.append(("request", f"{describe(resource, facts['request'])}: {facts['verdict']}"))
    return rows
