"""A real kube-apiserver judges each manifest fragment. `make validate-snippets` runs this."""

import os
from pathlib import Path

import pytest
import yaml

from capacity.core.pools import Tool
from tests.support.control_plane import control_plane, wait_for
from tests.support.snippet_forms import forms_for, merged

pytestmark = pytest.mark.skipif(
    "SNIPPET_VALIDATORS" not in os.environ, reason="run `make validate-snippets`"
)

NODE_CLASS = (
    "/apis/karpenter.k8s.aws/v1/ec2nodeclasses",
    {
        "apiVersion": "karpenter.k8s.aws/v1",
        "kind": "EC2NodeClass",
        "spec": {
            "role": "node",
            "amiSelectorTerms": [{"alias": "al2023@latest"}],
            "subnetSelectorTerms": [{"id": "subnet-1"}],
            "securityGroupSelectorTerms": [{"id": "sg-1"}],
        },
    },
)
CLASS_REFERENCE = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
NODE_POOL = (
    "/apis/karpenter.sh/v1/nodepools",
    {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "spec": {"template": {"spec": {"nodeClassRef": CLASS_REFERENCE, "requirements": []}}},
    },
)
POD = (
    "/api/v1/namespaces/default/pods",
    {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "image": "a"}]}},
)
QUEUE = (
    "/apis/kueue.x-k8s.io/v1beta2/clusterqueues",
    {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ClusterQueue"},
)


@pytest.fixture(scope="module")
def accepts(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as plane:
        for path in Path(os.environ["SNIPPET_VALIDATORS"], "upstream/crds").iterdir():
            definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
            plane.call("POST", definitions, yaml.safe_load(path.read_text()))
        wait_for(lambda: all(plane.serves(path) for path, _ in (NODE_CLASS, NODE_POOL, QUEUE)))

        def create(kind, part):
            path, base = kind
            body = merged(base | {"metadata": {"name": "trial"}}, part)
            plane.call("POST", f"{path}?dryRun=All&fieldValidation=Strict", body)

        yield create


def test_karpenters_definitions_accept_every_fragment(accepts):
    """AWS does not publish the definition of Auto Mode's NodeClass."""
    texts = {text for form in forms_for(Tool.KARPENTER) for text in form.text.split("\n---\n")}
    for heading, kind in (("# In the EC2NodeClass", NODE_CLASS), ("# In the NodePool", NODE_POOL)):
        parts = [yaml.safe_load(text) for text in texts if text.startswith(heading)]
        assert parts
        for part in parts:
            accepts(kind, part)
        texts -= {text for text in texts if text.startswith(heading)}
    assert all(text.startswith("# In the NodeClass") for text in texts)


def test_kubernetes_accepts_every_fragment_of_a_pod_or_a_queue(accepts):
    for form in forms_for(Tool.KUBERNETES):
        part = form.data
        if isinstance(part, list):
            flavors = [{"name": "gpu", "resources": part}]
            group = {"coveredResources": [quota["name"] for quota in part], "flavors": flavors}
            accepts(QUEUE, {"spec": {"resourceGroups": [group]}})
        else:
            accepts(POD, {"spec": {"containers": [part]} if "resources" in part else part})


def test_a_wrong_key_is_refused(accepts):
    with pytest.raises(AssertionError, match="unknown field"):
        accepts(NODE_CLASS, {"spec": {"capacityReservationSelector": []}})
