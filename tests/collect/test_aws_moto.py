"""A poll of moto, which is an independent reading of AWS's wire formats."""

import boto3
import pytest

from capacity.core.coverage import ResourceType, Status
from capacity.readers.assemble import read_collection
from capacity.rules import diagnose
from tests.support.polls import errors_in, poll, quick_retries, unread  # noqa: F401


@pytest.fixture
def moto(monkeypatch):
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    yield boto3.Session(region_name="us-east-1")
    server.stop()


@pytest.mark.usefixtures("quick_retries")
def test_a_real_group_is_read_and_what_moto_lacks_is_not_checked(moto):
    ec2 = moto.client("ec2")
    image = ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"]
    ec2.create_launch_template(
        LaunchTemplateName="web", LaunchTemplateData={"ImageId": image, "InstanceType": "m5.large"}
    )
    moto.client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName="web",
        LaunchTemplate={"LaunchTemplateName": "web", "Version": "$Latest"},
        MinSize=0,
        MaxSize=5,
        DesiredCapacity=3,
        VPCZoneIdentifier=ec2.describe_subnets()["Subnets"][0]["SubnetId"],
    )

    collection = poll()
    lacking = [
        ResourceType.RESERVATIONS,
        ResourceType.PLACEMENT_GROUPS,
        ResourceType.PRICES,
        ResourceType.QUOTAS,
        ResourceType.LAUNCH_EVENTS,
        ResourceType("training-plans"),
        ResourceType("pcs-node-groups"),
    ]
    assert unread(collection) == dict.fromkeys(lacking, Status.FAILED)
    diagnosis = diagnose(read_collection(collection))
    (pool,) = diagnosis.snapshot.pools
    assert (pool.name, pool.requested, pool.obtained, len(pool.instances)) == ("web", 3, 3, 3)
    assert [launch.instance_type for launch in pool.launches] == ["m5.large"]
    assert diagnosis.snapshot.offerings["m5.large"]
    assert errors_in(diagnosis) == []
    assert any(ResourceType.RESERVATIONS in entry.needs for entry in diagnosis.not_checked)
