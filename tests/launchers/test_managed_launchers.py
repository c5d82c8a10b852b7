"""Each state of HyperPod, Batch, PCS and fleets gives one diagnosis: saved, polled and redacted."""

import json
import re

import pytest

from capacity.collect.capture import write_capture
from capacity.readers.assemble import assemble, read_collection
from capacity.readers.load import load_paths
from capacity.rules import diagnose
from tests.support.cases import AT
from tests.support.managed import (
    FLEET,
    IMAGE,
    NO_STOCK,
    P5,
    PLAN,
    SECRET,
    SPOT_FLEET,
    Dump,
    ago,
)
from tests.support.polls import poll, unread

HP, PCS = "hyperpod/acme-hp/acme-workers", "pcs/acme/acme-gpu"
ENV, GROUP = "batch/acme", "AWSBatch-acme-asg-7b3e"
ML_STOCK = f"We currently do not have sufficient capacity to launch new ml.{P5} instances."
ML_QUOTA = f"The account-level service limit 'ml.{P5} for cluster usage' is 11 Instances."
UNUSABLE = f"{P5}, {IMAGE}, Linux/UNIX, us-east-1a"
NO_SPOT = (5, "launchSpecUnusable", f"{UNUSABLE}, There is no Spot capacity available")
HALTED = (3, "allLaunchSpecsTemporarilyBlacklisted", "Several attempts to launch have failed.")
BLOCKED = "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY - Service cannot fulfill the capacity requested"
BATCH_TAG = {"AWSBatchServiceTag": "batch"}
BATCH_SPOT = {"type": "SPOT", "spotIamFleetRole": "acme-fleet"}
ERROR_INFO = [{"code": "InvalidConfiguration", "message": "The role lacks a needed policy."}]

# How to build each; then its only pool, the counts, and the rule of its error or else its health.
STATES = {
    "fleet out of stock": (
        lambda d: d.fleet(4).history(FLEET, (5, "launchSpecUnusable", NO_STOCK), HALTED),
        (FLEET, 16, 4, "insufficient-capacity"),
    ),
    "fleet role invalid": (
        lambda d: d.fleet(0).history(FLEET, (5, "iamFleetRoleInvalid", "It lacks permissions.")),
        (FLEET, 16, 0, "launch-denied"),
    ),
    "fleet halted for no stated reason": (
        lambda d: d.fleet(4).history(FLEET, HALTED),
        (FLEET, 16, 4, "unexplained-shortfall"),
    ),
    "fleet being fulfilled": (
        lambda d: d.fleet(4, "pending_fulfillment", 3).history(FLEET, (2, "launched", "{}")),
        (FLEET, 16, 4, "waiting"),
    ),
    "old fleet just enlarged, after a failure that it overcame": (
        lambda d: d.fleet(4, "pending_fulfillment").history(
            FLEET,
            (40, "launchSpecUnusable", NO_STOCK),
            (30, "launched", "{}"),
            (1, "modify_succeeded", ""),
        ),
        (FLEET, 16, 4, "waiting"),
    ),
    "fleet full": (lambda d: d.fleet(16, "fulfilled"), (FLEET, 16, 16, "healthy")),
    "one-time fleet whose work is ending": (
        lambda d: d.fleet(4, "fulfilled", Type="request"),
        (FLEET, 4, 4, "healthy"),
    ),
    "fleet that starts tomorrow": (
        lambda d: d.fleet(0, "pending_fulfillment", ValidFrom=ago(-1440)),
        (FLEET, 0, 0, "healthy"),
    ),
    "spot fleet without stock": (
        lambda d: d.spot_fleet(2).history(SPOT_FLEET, NO_SPOT, HALTED),
        (SPOT_FLEET, 8, 2, "spot-unavailable"),
    ),
    "spot fleet at its quota": (
        lambda d: d.spot_fleet(2).history(SPOT_FLEET, (5, "spotInstanceCountLimitExceeded", "")),
        (SPOT_FLEET, 8, 2, "quota-exceeded"),
    ),
    "spot fleet full": (lambda d: d.spot_fleet(8, "fulfilled"), (SPOT_FLEET, 8, 8, "healthy")),
    "hyperpod out of stock": (
        lambda d: d.hyperpod(11).hyperpod_event(5, ML_STOCK),
        (HP, 16, 11, "insufficient-capacity"),
    ),
    "hyperpod at its quota": (
        lambda d: d.hyperpod(11, continuous=False, FailureMessage=ML_QUOTA),
        (HP, 16, 11, "quota-exceeded"),
    ),
    "hyperpod script fails": (
        lambda d: d.hyperpod(
            0, "Failed", continuous=False, ClusterStatus="Failed", FailureMessage="Scripts failed."
        ),
        (HP, 16, 0, "launcher-failed"),
    ),
    "hyperpod still creating": (
        lambda d: d.hyperpod(0, "Creating", ClusterStatus="Creating", CreationTime=ago(40)),
        (HP, 16, 0, "waiting"),
    ),
    "hyperpod creating for a day": (
        lambda d: d.hyperpod(0, "Creating", ClusterStatus="Creating", CreationTime=ago(1440)),
        (HP, 16, 0, "unexplained-shortfall"),
    ),
    "hyperpod growing again after a failure": (
        lambda d: d.hyperpod(11, "Updating").hyperpod_event(30, ML_STOCK).hyperpod_event(3),
        (HP, 16, 11, "waiting"),
    ),
    "hyperpod full, with an old message": (
        lambda d: d.hyperpod(16, "InService", FailureMessage=ML_STOCK),
        (HP, 16, 16, "healthy"),
    ),
    "hyperpod fills its plan": (
        lambda d: d.hyperpod(16, "InService", plan=True).plan(16, 16),
        (HP, 16, 16, "healthy"),
    ),
    "hyperpod outgrows its plan": (
        lambda d: d.hyperpod(11, plan=True).plan(11, 11).hyperpod_event(5, ML_STOCK),
        (HP, 16, 11, "reservation-exhausted"),
    ),
    "hyperpod on an expired plan": (
        lambda d: d.hyperpod(0, plan=True).plan(16, 0, "Expired", ends=60),
        (HP, 16, 0, "reservation-inactive"),
    ),
    "hyperpod awaits its plan": (
        lambda d: d.hyperpod(0, "InService", plan=True).plan(16, 0, "Scheduled", starts=-600),
        (HP, 16, 0, "waiting"),
    ),
    "hyperpod short beside a plan that it does not name": (
        lambda d: d.hyperpod(11).plan(5, 0).hyperpod_event(5, ML_STOCK),
        (HP, 16, 11, "reservation-not-targeted"),
    ),
    "batch idle": (lambda d: d.batch(), (ENV, 0, 0, "healthy")),
    "batch job just submitted": (lambda d: d.batch(192).jobs(2), (ENV, 192, 0, "waiting")),
    "batch asks for hosts and gets none": (
        lambda d: d.batch(192).jobs(),
        (ENV, 192, 0, "unexplained-shortfall"),
    ),
    "batch job waits in silence": (lambda d: d.batch().jobs(), (ENV, 0, 0, "work-waiting")),
    "batch job only just freed by its dependency": (
        lambda d: d.batch().jobs(600, dependsOn=[{"jobId": "earlier"}]),
        (ENV, 0, 0, "healthy"),
    ),
    "batch job held back by fair share": (
        lambda d: d.batch(queue={"schedulingPolicyArn": "arn:aws:batch:::policy/x"}).jobs(),
        (ENV, 0, 0, "healthy"),
    ),
    "batch queue blocked for capacity": (
        lambda d: d.batch(192).jobs(statusReason=f"{BLOCKED} for instance type [{P5}]"),
        (ENV, 192, 0, "insufficient-capacity"),
    ),
    "batch queue blocked for permissions": (
        lambda d: d.batch().jobs(statusReason="MISCONFIGURATION:SERVICE_ROLE_PERMISSIONS - No."),
        (ENV, 0, 0, "launch-denied"),
    ),
    "batch says that the job is too large": (
        lambda d: d.batch(resources={"instanceTypes": ["m5"]}).jobs(
            statusReason="MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT - It cannot be met."
        ),
        (ENV, 0, 0, "request-exceeds-node"),
    ),
    "batch job asks for all of a host's memory": (
        lambda d: d.batch().jobs(size={"MEMORY": 2097152}),
        (ENV, 0, 0, "request-exceeds-node"),
    ),
    "batch job wants a GPU of optimal": (
        lambda d: d.batch(resources={"instanceTypes": ["optimal"]}).jobs(size={"GPU": 1}),
        (ENV, 0, 0, "request-exceeds-node"),
    ),
    "batch job is larger than maxvCpus": (
        lambda d: d.batch(resources={"maxvCpus": 4}).jobs(
            statusReason="MISCONFIGURATION:COMPUTE_ENVIRONMENT_MAX_RESOURCE - Too small."
        ),
        (ENV, 0, 0, "pool-at-max"),
    ),
    "batch at its maximum": (
        lambda d: d.batch(768, 4).group(4, 4).jobs(count=130),
        (GROUP, 4, 4, "pool-at-max"),
    ),
    "batch invalid while jobs wait": (
        lambda d: d.batch(status="INVALID", statusReason="CLIENT_ERROR - Access denied").jobs(),
        (ENV, 0, 0, "launcher-failed"),
    ),
    "batch disabled while jobs wait": (
        lambda d: d.batch(state="DISABLED").jobs(),
        (ENV, 0, 0, "launcher-failed"),
    ),
    "batch disabled and unused": (lambda d: d.batch(state="DISABLED"), (ENV, 0, 0, "healthy")),
    "batch hosts never register": (
        lambda d: d.batch(768, 0).group(4, 4).jobs(),
        (GROUP, 4, 4, "nodes-not-joining"),
    ),
    "batch hosts are new": (
        lambda d: d.batch(384, 0).group(2, 2, minutes=4).jobs(6),
        (GROUP, 2, 2, "healthy"),
    ),
    "batch takes an idle host out": (
        lambda d: d.batch(384, 1).group(2, 2),
        (GROUP, 2, 2, "healthy"),
    ),
    "batch's spot fleet without stock": (
        lambda d: (
            d.batch(1536, 2, BATCH_SPOT | {"maxvCpus": 1536})
            .spot_fleet(2, tags=BATCH_TAG)
            .history(SPOT_FLEET, NO_SPOT)
        ),
        (ENV, 1536, 384, "spot-unavailable"),
    ),
    "pcs at its minimum": (lambda d: d.pcs(2, 2), (PCS, 2, 2, "healthy")),
    "pcs scaled to zero": (lambda d: d.pcs(0, 0), (PCS, 0, 0, "healthy")),
    "pcs below its minimum": (lambda d: d.pcs(4, 1), (PCS, 4, 1, "unexplained-shortfall")),
    "pcs updating": (lambda d: d.pcs(4, 1, "UPDATING", 15), (PCS, 4, 1, "waiting")),
    "pcs suspended": (lambda d: d.pcs(4, 0, "SUSPENDED"), (PCS, 0, 0, "healthy")),
    "pcs out of stock": (
        lambda d: d.pcs(0, 1).failed_launch(3, {"AWSPCSManaged": "true"}),
        (PCS, 4, 1, "insufficient-capacity"),
    ),
    "pcs could not be created": (
        lambda d: d.pcs(4, 0, "CREATE_FAILED", errorInfo=ERROR_INFO),
        (PCS, 4, 0, "launcher-failed"),
    ),
}


@pytest.fixture
def dump(tmp_path):
    return Dump(tmp_path / "saved")


def from_files(folder, at=AT):
    (snapshot,) = assemble(load_paths([str(folder)]).documents, at=at)
    return diagnose(snapshot)


def verdict(diagnosis):
    (pool,) = diagnosis.snapshot.pools
    assert not [entry for entry in diagnosis.not_checked if entry.crashed]
    cause = diagnosis.causes().get(pool.name)
    assert cause or not [f for f in diagnosis.findings if f.severity != "info"]
    return (
        pool.name,
        pool.requested,
        pool.obtained,
        cause.rule if cause else diagnosis.health[pool.name],
    )


@pytest.mark.parametrize("state", STATES)
def test_saved_files(state, dump):
    build, wanted = STATES[state]
    assert verdict(from_files(build(dump).folder)) == wanted


@pytest.mark.parametrize("state", STATES)
def test_a_poll_and_its_redacted_capture(state, dump, replay, tmp_path):
    build, wanted = STATES[state]
    replay.configure(folders=[build(dump).folder], as_of=AT.isoformat())
    cache = {}
    collection = poll(cache)
    assert unread(collection) == {}
    assert verdict(diagnose(read_collection(collection))) == wanted
    assert SECRET not in json.dumps([cache, *(d.data for d in collection.documents)])

    write_capture(collection, tmp_path / "capture", redact=True)
    assert verdict(from_files(tmp_path / "capture", None))[1:] == wanted[1:]
    assert not [p.name for p in (tmp_path / "capture").iterdir() if "acme" in p.read_text()]


@pytest.mark.parametrize(
    "build",
    [
        lambda d, **error: d.batch(768, 1).group(4, 1, **error),
        lambda d, **error: d.group(4, 1, **error),
        lambda d, **error: d.group(4, 1, "old-asg-1", tags=BATCH_TAG, **error),
    ],
    ids=["batch was read", "by name", "by tag"],
)
@pytest.mark.parametrize(
    "error", [NO_STOCK, "The security group sg-1 does not exist", "not enough free addresses"]
)
def test_no_fix_edits_what_batch_made(build, error, dump):
    (cause,) = from_files(build(dump, error=error).folder).causes().values()
    assert not re.search("update-auto-scaling|launch-template|modify-", cause.fix.snippet)
    assert "new launch template version" not in cause.fix.summary
    assert "Do not edit the Auto Scaling group" in cause.fix.summary


def test_no_fix_edits_a_spot_fleet_that_only_its_instances_show_to_be_batchs(dump):
    dump.spot_fleet(2, tags=BATCH_TAG).history(SPOT_FLEET, NO_SPOT)
    assert "Do not edit" in from_files(dump.folder).causes()[SPOT_FLEET].fix.summary


def test_the_maximum_is_raised_on_the_environment(dump):
    fix = from_files(dump.batch(768, 4).group(4, 4).jobs().folder).causes()[GROUP].fix
    assert "update-compute-environment --compute-environment acme" in fix.snippet
    assert "maxvCpus=776" in fix.snippet


def test_a_hyperpod_quota_is_sagemakers(dump):
    cause = from_files(dump.hyperpod(11).hyperpod_event(5, ML_QUOTA).folder).causes()[HP]
    assert "--service-code sagemaker" in cause.fix.snippet
    assert "vCPU" not in cause.summary


def test_an_idle_plan_costs_its_fee_and_is_never_offered_to_ec2(dump):
    dump.plan(4, 1).fleet(4).history(FLEET, (5, "launchSpecUnusable", NO_STOCK))
    findings = {finding.subject: finding for finding in from_files(dump.folder).findings}
    assert findings[FLEET].rule == "insufficient-capacity"
    assert "acme-plan" not in repr(findings[FLEET])
    idle = findings[PLAN]
    assert (idle.rule, idle.usd_per_hour, idle.fix.snippet) == ("reservation-idle", 120, "")
    assert "cancel" not in idle.fix.summary


def test_a_plan_for_training_jobs_is_not_unclaimed(dump):
    dump.hyperpod(16, "InService").plan(4, 0, "Scheduled", starts=-60, use="training-job")
    assert not from_files(dump.folder).findings
    dump.plan(4, 0, "Scheduled", starts=-60)
    assert [f.rule for f in from_files(dump.folder).findings] == ["reservation-unclaimed"]


def test_a_plan_that_was_not_read_is_not_gone(dump):
    diagnosis = from_files(dump.hyperpod(16, "InService", plan=True).folder)
    assert verdict(diagnosis) == (HP, 16, 16, "unknown")


def test_saved_summaries_and_single_records_are_read(dump):
    job = {"jobId": "1", "status": "RUNNABLE", "createdAt": int(AT.timestamp() - 3600) * 1000}
    dump.batch().save("batch:ListJobs", jobSummaryList=[job]).pcs(0, 0).plan(2, 2)
    (cluster,) = json.loads((dump.folder / "pcsListClusters.json").read_text())["clusters"]
    dump.save(
        "pcs:GetCluster", "pcsListClusters", cluster=cluster | {"scheduler": {"type": "SLURM"}}
    )
    path = dump.folder / "sagemakerListTrainingPlans.json"
    path.write_text(json.dumps(json.loads(path.read_text())["TrainingPlanSummaries"][0]))
    diagnosis = from_files(dump.folder)
    assert diagnosis.health == {ENV: "error", PCS: "healthy"}
    assert list(diagnosis.snapshot.reservations) == [PLAN]


def test_a_call_that_batch_makes_itself_belongs_to_the_pool_whose_jobs_wait(dump):
    dump.batch(384, 1).group(1, 1).jobs().failed_launch(1, BATCH_TAG)
    causes = from_files(dump.folder).causes()
    assert {name: cause.rule for name, cause in causes.items()} == {GROUP: "insufficient-capacity"}
