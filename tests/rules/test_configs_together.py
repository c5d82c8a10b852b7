"""Config files of different tools, read with each other and with an account."""

import pytest

from tests.support.accounts import GPU, Account
from tests.support.cases import case_input
from tests.support.config_files import loud

TERRAFORM = """
resource "aws_eks_node_group" "batch" {
  cluster_name    = "lab"
  node_group_name = "batch"
  instance_types  = ["r7i.16xlarge"]
  scaling_config {
    min_size     = 0
    desired_size = 0
    max_size     = 2
  }
}
"""
CLOUDFORMATION = """
Resources:
  Batch:
    Type: AWS::EKS::Nodegroup
    Properties:
      ClusterName: lab
      NodegroupName: batch
      InstanceTypes: [r7i.16xlarge]
      ScalingConfig: {MinSize: 0, DesiredSize: 0, MaxSize: 2}
"""
STATE = {
    "format_version": "1.0",
    "values": {
        "root_module": {
            "resources": [
                {
                    "address": "aws_eks_node_group.batch",
                    "mode": "managed",
                    "type": "aws_eks_node_group",
                    "values": {
                        "cluster_name": "lab",
                        "node_group_name": "batch",
                        "instance_types": ["r7i.16xlarge"],
                        "launch_template": [],
                        "scaling_config": [{"min_size": 0, "desired_size": 0, "max_size": 2}],
                    },
                }
            ]
        }
    },
}
EKSCTL = """
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: lab, region: us-east-1}
managedNodeGroups:
  - name: gpu
    instanceType: p4d.24xlarge
    desiredCapacity: %d
    availabilityZones: [us-east-1a]
    capacityReservation:
      capacityReservationTarget: {capacityReservationID: cr-0123456789abcdef0}
"""


@pytest.mark.parametrize(
    "pools", [{"main.tf": TERRAFORM}, {"stack.yaml": CLOUDFORMATION}, {"state.json": STATE}]
)
def test_the_500gi_job_is_caught_whichever_tool_declares_the_nodes(pools):
    folder = case_input("kueue-500gi-on-512gib-nodes")
    found = loud(pools, [folder / "job.yaml", folder / "queue.yaml"])
    assert found == [("error", "request-exceeds-node"), ("warning", "queue-quota-exceeds-nodes")]


@pytest.mark.parametrize(
    ("desired", "state", "verdicts"),
    [
        (4, "active", []),
        (6, "active", [("error", "reservation-exhausted")]),
        (4, "expired", [("error", "reservation-inactive")]),
    ],
)
def test_a_config_is_checked_against_the_reservation_that_it_targets(desired, state, verdicts):
    account = Account()
    account.reservation(id="cr-0123456789abcdef0", State=state)
    account.offer(GPU, "abc")
    files = {f"{n}.json": document for n, document in enumerate(account.documents())}
    assert loud(files | {"cluster.yaml": EKSCTL % desired}) == verdicts
