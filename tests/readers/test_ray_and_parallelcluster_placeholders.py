import pytest
import yaml

from tests.support.cases import case_input
from tests.support.config_files import diagnose_files

RAY = case_input("ray-tight-but-feasible")
STATUS = "Demands:\n {'CPU': 8.0} * 10 (PACK): 1+ pending placement groups\n"
KUBERAY = """
kind: RayCluster
spec:
  headGroupSpec: {rayStartParams: {num-cpus: "0"}}
  workerGroupSpecs:
    - groupName: large
      maxReplicas: 10
      rayStartParams: {num-cpus: "8"}
      template: {spec: {containers: [{resources: {limits: {cpu: 8}}}]}}
"""
CONFIGS = [
    (RAY / "cluster.yaml").read_text(),
    KUBERAY,
    (case_input("pcluster-nodes-in-second-subnet") / "cluster.yaml").read_text(),
]


def variants(value, stand_in):
    """The value with each of its parts replaced in turn."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from (value | {key: new} for new in (stand_in, *variants(child, stand_in)))
    elif isinstance(value, list):
        for i, child in enumerate(value):
            for new in (stand_in, *variants(child, stand_in)):
                yield [*value[:i], new, *value[i + 1 :]]


@pytest.mark.parametrize("config", CONFIGS, ids=["ray", "kuberay", "parallelcluster"])
@pytest.mark.parametrize("stand_in", ["${VALUE}", "{{ value }}", ["<value>"]])
@pytest.mark.slow
def test_a_placeholder_anywhere_in_a_sound_config_is_no_error(config, stand_in):
    for variant in variants(yaml.safe_load(config), stand_in):
        diagnosis = diagnose_files({"cluster.json": variant, "status.txt": STATUS})
        assert not diagnosis.causes(), variant
