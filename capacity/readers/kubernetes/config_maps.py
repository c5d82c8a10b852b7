"""Two ConfigMaps: aws-auth, and cluster-autoscaler's status in both of its formats."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from capacity.core.documents import InputError
from capacity.core.kubernetes.access import AWS_AUTH, AwsAuth, role_mappings
from capacity.core.kubernetes.autoscaler import STATUS_CONFIG_MAP, AutoscalerStatus, GroupStatus
from capacity.core.kubernetes.state import KubernetesState
from capacity.readers.kubernetes.fields import moment, plain, records
from capacity.readers.kubernetes.objects import Object
from capacity.readers.load.yaml_text import parse_yaml
from capacity.readers.nested import dig

_GO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)[.\d]* ?(Z|[+-]\d\d:?\d\d)")
_GROUP_START = re.compile(r"^[ \t]*Name:[ \t]+", re.MULTILINE)


def read_config_map(source: Object, state: KubernetesState) -> None:
    if source.name == AWS_AUTH and source.namespace == "kube-system":
        state.aws_auths.append(_aws_auth(plain(source.get("data", "mapRoles")), source.cluster))
    elif source.name == STATUS_CONFIG_MAP:
        text = plain(source.get("data", "status"))
        read = _status_text if text.lstrip().startswith("Cluster-autoscaler") else _status_yaml
        state.autoscaler_statuses.append(read(text, source.cluster))


def _aws_auth(text: str, cluster: str | None) -> AwsAuth:
    try:
        return AwsAuth(cluster, role_mappings(_parsed(text)))
    except ValueError:
        return AwsAuth(cluster, readable=False)


def _status_yaml(text: str, cluster: str | None) -> AutoscalerStatus:
    """From release 1.30."""
    data = _parsed(text)
    groups = [
        GroupStatus(
            name=plain(group.get("name")),
            health=plain(dig(group, "health", "status")),
            scale_up=plain(dig(group, "scaleUp", "status")),
            error=": ".join(
                plain(words)
                for key in ("errorCode", "errorMessage")
                if (words := dig(group, "scaleUp", "backoffInfo", key))
            ),
            max_size=_number(dig(group, "health", "maxSize")),
        )
        for group in records(dig(data, "nodeGroups"))
    ]
    health = plain(dig(data, "clusterWide", "health", "status"))
    return AutoscalerStatus(cluster, _time(dig(data, "time")), health, {g.name: g for g in groups})


def _status_text(text: str, cluster: str | None) -> AutoscalerStatus:
    """Up to release 1.29."""
    whole, *sections = _GROUP_START.split(text)
    groups = [
        GroupStatus(
            name=section.partition("\n")[0].strip(),
            health=_word_after("Health: +", section),
            scale_up=_word_after("ScaleUp: +", section),
            max_size=_number(_word_after("maxSize=", section)),
        )
        for section in sections
    ]
    at = _time(whole.lstrip().partition("\n")[0])
    return AutoscalerStatus(
        cluster, at, _word_after("Health: +", whole), {g.name: g for g in groups}
    )


def _parsed(text: str) -> Any:
    try:
        return next((document.data for document in parse_yaml("", text)), None)
    except InputError as error:
        raise ValueError(f"its data is not valid YAML, at line {error.line or 1}") from None


def _word_after(label: str, text: str) -> str:
    found = re.search(rf"{label}(\w+)", text)
    return found[1] if found else ""


def _number(value: Any) -> int | None:
    return int(value) if re.fullmatch(r"[0-9]{1,9}", plain(value)) else None


def _time(value: Any) -> datetime | None:
    found = _GO_TIME.search(plain(value))
    return moment(f"{found[1]}T{found[2]}{found[3]}") if found else None
