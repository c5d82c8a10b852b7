"""Who made a change, asked of the replay server's CloudTrail through boto3."""

import json
from datetime import UTC, datetime, timedelta

from capacity.collect.access import Access
from capacity.collect.aws import authors
from capacity.core.setting_changes import Setting, SettingChange
from tests.support.cases import AT
from tests.support.polls import HEALTHY, Account

MINUTE = timedelta(minutes=1)


def event(caller, minutes_ago, name="UpdateAutoScalingGroup", invoked_by=None, **request):
    at = (AT - minutes_ago * MINUTE).isoformat()
    identity = {"arn": caller} | ({"invokedBy": invoked_by} if invoked_by else {})
    record = {"eventName": name, "eventTime": at, "userIdentity": identity}
    text = json.dumps(record | {"requestParameters": request})
    return {"EventId": caller, "EventName": name, "EventTime": at, "CloudTrailEvent": text}


def test_the_author_is_whoever_set_that_setting_of_that_group(replay, tmp_path):
    events = [
        event("maria", 6, autoScalingGroupName="gpu", vPCZoneIdentifier="subnet-b"),
        event("autoscaler", 5, autoScalingGroupName="gpu", desiredCapacity=4),
        event("neighbour", 5, autoScalingGroupName="gpu-2", vPCZoneIdentifier="subnet-b"),
        event("yesterday", 1440, autoScalingGroupName="gpu", vPCZoneIdentifier="subnet-a"),
        event("ivan", 6, "UpdateNodegroupConfig", nodegroupName="gpu", scalingConfig={}),
        event("eks", 5, invoked_by="eks.amazonaws.com", autoScalingGroupName="gpu", maxSize=9),
        event("damaged", 5) | {"CloudTrailEvent": '{"requestParameters": "omitted"}'},
    ]
    Account(replay, tmp_path, HEALTHY).write("events", {"Events": events})
    seen = datetime.now(UTC) - 5 * MINUTE
    questions = [
        authors.Question(SettingChange("gpu", setting, "a", "b", seen, seen - MINUTE), ("gpu",))
        for setting in (Setting.SUBNETS, Setting.MAX_SIZE, Setting.LAUNCH_PROCESS)
    ]
    assert list(authors.find(Access(), "us-east-1", questions).values()) == ["maria", "ivan", ""]
