"""What a declared node group's Kubernetes nodes will look like."""

from __future__ import annotations

import re

from capacity.core.pools import NodeSettings, Taint
from capacity.readers.declared.values import Setting, Unknown, first_unknown, leaves

_EFFECTS = {"noexecute": "NoExecute", "prefernoschedule": "PreferNoSchedule"}
_FAMILIES = (
    ("al2023", "AL2023"),
    ("amazonlinux2023", "AL2023"),
    ("al2", "AL2"),
    ("amazonlinux2", "AL2"),
    ("bottlerocket", "Bottlerocket"),
    ("windows", "Windows"),
)
_RESERVES = re.compile(r"reserved|max.?pods|eviction|hugepages", re.IGNORECASE)
_LABELS = re.compile(r"label|taint", re.IGNORECASE)


def ami_family(name: str | None) -> str | None:
    """From EKS's AMI type or eksctl's AMI family."""
    return next((f for start, f in _FAMILIES if (name or "").lower().startswith(start)), None)


def node_settings(group: Setting, family: str | None, boot_script: object) -> NodeSettings:
    labels, taints = group.get("labels"), group.get("taints", "taint")
    return NodeSettings(
        labels=labels.texts(),
        taints=tuple(_taints(taints)),
        ami_family=family,
        labels_complete=not first_unknown([labels.value, taints.value])
        and not _may_mention(boot_script, _LABELS),
        kubelet_known=not _may_mention(boot_script, _RESERVES),
    )


def managed_labels(name: str | None, capacity_type: str | None) -> dict[str, str]:
    labels = {"eks.amazonaws.com/nodegroup": name, "eks.amazonaws.com/capacityType": capacity_type}
    return {key: value for key, value in labels.items() if value}


def _may_mention(script: object, words: re.Pattern[str]) -> bool:
    return any(isinstance(x, Unknown) or words.search(str(x)) for x in leaves(script))


def _taints(taints: Setting) -> list[Taint]:
    found = []
    for name, entry in taints.entries().items() or (("", item) for item in taints.items()):
        if entry.text is not None:  # eksctl's older form, `key: value:Effect`
            value, _, effect = entry.text.rpartition(":")
            key: str | None = name
        else:
            key, value = entry.get("key").text, entry.get("value").text or ""
            effect = entry.get("effect").text or ""
        if key and effect and not (entry.text is None and entry.get("value").unknown):
            effect = _EFFECTS.get(effect.replace("_", "").lower(), "NoSchedule")
            found.append(Taint(key, value, effect))
    return found
