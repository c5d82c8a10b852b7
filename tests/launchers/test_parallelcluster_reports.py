import json

import pytest

from capacity.readers.assemble import assemble
from capacity.readers.load import load_paths
from tests.support.edited_cases import EditedCase, ago, shut_down

P5, A100, C6I = "hpc/gpu/p5", "hpc/gpu/a100", "hpc/cpu/c6i"
HEADER = "REASON               USER      TIMESTAMP           NODELIST\n"
FAILED = "Failure when resuming nodes"
NO_CAPACITY = "(Code:InsufficientInstanceCapacity)"
QUOTA = "VcpuLimitExceeded - You have requested more vCPU capacity than your current vCPU limit"


@pytest.fixture
def static(tmp_path):
    return EditedCase("slurm-static-nodes-missing", tmp_path)


@pytest.fixture
def idle(tmp_path):
    """A running cluster with one dynamic resource, and no compute node."""
    case = EditedCase("pcluster-short-jobs-scaled-down", tmp_path)
    case.remove("slurm_resume.log", "clustermgtd.log", "sinfo.txt")
    case.instances = case.instances[:1]
    return case


@pytest.fixture
def looping(tmp_path):
    return EditedCase("pcluster-gpu-nodes-fail-bootstrap", tmp_path)


def log(*lines, process="77 - "):
    prefix = f",120 - {process}[slurm_plugin.resume:_resume] - INFO - "
    return "".join(f"{ago(at, '%Y-%m-%d %H:%M:%S')}{prefix}{text}\n" for at, text in lines)


def names(count, resource="cpu-dy-c6i"):
    return f"(x{count}) {[f'{resource}-{n + 1}' for n in range(count)]}"


def failed_resume(at, error=QUOTA, count=3):
    down = f"Setting following failed nodes into DOWN state {names(count)} with reason: "
    return [
        (at, f"Launching all-or-nothing instances for nodes {names(count)}"),
        (at, "Launching instances with create_fleet API. Parameters: {'Token': 'hunter2'}"),
        (at, f"Error in CreateFleet request (r-{at}): {error}"),
        (at, f"Error in CreateFleet request (r-{at}): {error}"),
        (at, f"{down}{NO_CAPACITY}{FAILED}"),
    ]


def test_one_failure_is_not_counted_twice_beside_cloudtrail(static):
    assert {attempt.source for attempt in static.pool(P5).attempts} == {"CloudTrail event"}


@pytest.mark.parametrize("gone", [["cloudtrail.json"], ["cloudtrail.json", "cluster.yaml"]])
def test_static_nodes_are_missed_by_slurm_alone(static, gone):
    static.remove(*gone)
    assert static.counts(P5) == (16, 2)
    assert static.verdicts() == [f"error insufficient-capacity {P5}"]


def test_a_reason_from_hours_ago_still_explains_static_nodes(static):
    static.remove("cloudtrail.json")
    static.replace("sinfo.txt", "11:58", "08:58")
    assert static.verdicts() == [f"error insufficient-capacity {P5}"]


def test_min_count_alone_is_requested(static):
    static.remove("cloudtrail.json", "sinfo.txt")
    assert static.counts(P5) == (16, 2)
    assert static.verdicts() == [f"error unexplained-shortfall {P5}"]


def test_slurm_output_needs_nothing_beside_it(static):
    static.keep_only("sinfo.txt")
    (finding,) = static.diagnose().findings
    assert (finding.subject, finding.severity) == ("gpu/p5", "error")


@pytest.mark.parametrize(
    ("reason", "rule"),
    [
        ("(Code:VcpuLimitExcee", "quota-exceeded"),
        ("(Code:InsufficientIn", "insufficient-capacity"),
        ("(Code:InsufficientFr", "subnet-exhausted"),
        (f"(Code:UnauthorizedOperation){FAILED}", "launch-denied"),
        ("(Code:Insufficient", "unexplained-shortfall"),
    ],
)
def test_a_reason_names_the_cause_even_when_cut(idle, reason, rule):
    idle.write("sinfo.txt", f"{HEADER}{reason} root      {ago(3)} cpu-dy-c6i-[1-3,7]\n")
    assert idle.counts(C6I) == (4, 0)
    assert idle.verdicts() == [f"error {rule} {C6I}"]


@pytest.mark.parametrize("cut", [20, 200])
def test_nodes_that_were_only_disabled_are_not_requested(idle, cut):
    disabled = f"{NO_CAPACITY}Temporarily disabling node due to insufficient capacity"
    rows = [(NO_CAPACITY + FAILED, 3, "1-2"), (disabled, 2, "3-10")]
    lines = (f"{text[:cut]} root {ago(at)} cpu-dy-c6i-[{span}]\n" for text, at, span in rows)
    idle.write("sinfo.txt", HEADER + "".join(lines))
    assert idle.counts(C6I) == (2, 0)


@pytest.mark.parametrize(
    ("state", "at", "errors"),
    [("DOWN+CLOUD+POWERED_DOWN", 2, 1), ("IDLE+CLOUD+POWERED_DOWN", 2, 0), ("DOWN+CLOUD", 300, 0)],
)
def test_scontrol_counts_only_nodes_that_are_down_now(idle, state, at, errors):
    record = (
        "NodeName=cpu-dy-c6i-{} CoresPerSocket=1\n   OS=Linux 6.1 #1 SMP\n   State={} Weight=1\n"
        f"   Reason={NO_CAPACITY}{FAILED} [root@{ago(at)}]\n\n"
    )
    idle.write("nodes.txt", "".join(record.format(n, state) for n in (1, 2)))
    assert idle.verdicts() == [f"error insufficient-capacity {C6I}"] * errors
    assert idle.pool(C6I).unfilled == 2 * errors


def test_a_node_drained_by_hand_is_no_failed_launch(idle):
    idle.write("sinfo.txt", f"{HEADER}kernel update        root      {ago(3)} cpu-dy-c6i-1\n")
    assert idle.verdicts() == []


@pytest.mark.parametrize("process", ["77 - ", ""])
def test_the_log_outranks_slurms_code_and_retries_are_not_added_up(idle, process):
    idle.write("slurm_resume.log", log(*failed_resume(14), *failed_resume(3), process=process))
    idle.write("sinfo.txt", f"{HEADER}{NO_CAPACITY}{FAILED} root {ago(3)} cpu-dy-c6i-[1-3]\n")
    assert idle.counts(C6I) == (3, 0)
    assert idle.verdicts() == [f"error quota-exceeded {C6I}"]
    assert idle.diagnose().findings[0].confidence == "confirmed"


def test_slurms_capacity_code_alone_is_only_possible_for_a_fleet(idle):
    idle.replace(
        "cluster.yaml", "InstanceType: c6i.4xlarge", "Instances: [{InstanceType: c6i.4xlarge}]"
    )
    idle.write("sinfo.txt", f"{HEADER}{NO_CAPACITY}{FAILED} root {ago(3)} cpu-dy-c6i-1\n")
    assert idle.diagnose().findings[0].confidence == "possible"


@pytest.mark.parametrize(
    "lines",
    [failed_resume(45), [*failed_resume(9), (5, f"Successfully launched nodes {names(3)}")]],
)
def test_a_failure_that_is_old_or_made_good_is_quiet(idle, lines):
    idle.write("slurm_resume.log", log(*lines))
    assert idle.verdicts() == []


def test_an_exception_names_its_nodes_and_its_error(idle):
    error = "An error occurred (VcpuLimitExceeded) when calling the RunInstances operation: No."
    line = f"Encountered exception when launching instances for nodes {names(2)}: {error}"
    idle.write("slurm_resume.log", log((2, line)))
    assert idle.counts(C6I) == (2, 0)
    assert idle.verdicts() == [f"error quota-exceeded {C6I}"]


@pytest.mark.parametrize("wrapped", [False, True])
def test_json_events(idle, wrapped):
    details = {"VcpuLimitExceeded": {"count": 7, "nodes": [{"name": "cpu-dy-c6i-1"}]}}
    event = {"cluster-name": "hpc", "event-type": "node-launch-failure-count"}
    event |= {"detail": {"error-details": details}}
    lines = [json.dumps(event | {"datetime": f"{ago(at)}.120+00:00"}) for at in (9, 2)]
    events = {"events": [{"message": line} for line in lines]}
    idle.write("slurm_resume.events", events if wrapped else "\n".join(lines))
    assert idle.counts(C6I) == (7, 0)
    assert idle.verdicts() == [f"error quota-exceeded {C6I}"]


@pytest.mark.parametrize("wrapped", [False, True])
def test_only_what_rules_need_is_kept(idle, wrapped):
    text = log(*failed_resume(3))
    events = {"events": [{"message": line} for line in text.splitlines()]}
    idle.write("resume", events if wrapped else text)
    idle.replace(
        "describe-cluster.json", '"version"', '"clusterConfiguration": "hunter2", "version"'
    )
    documents = load_paths([idle.folder]).documents
    assert "hunter2" not in str([(d.data, d.source_lines) for d in documents])
    assert idle.verdicts() == [f"error quota-exceeded {C6I}"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"RUNNING"', '"STOPPED"'),
        ('"RUNNING"', '"STARTING"'),
        ("CREATE_COMPLETE", "CREATE_IN_PROGRESS"),
    ],
)
def test_min_count_is_not_requested_of_a_fleet_that_does_not_run(idle, old, new):
    idle.replace("cluster.yaml", "MinCount: 0", "MinCount: 4")
    assert idle.verdicts() == [f"error unexplained-shortfall {C6I}"]
    idle.replace("describe-cluster.json", old, new)
    assert idle.verdicts() == []


@pytest.mark.parametrize("head", [{"LaunchTime": ago(12)}, {"State": {"Name": "stopped"}}])
def test_min_count_waits_for_the_head_node(idle, head):
    idle.replace("cluster.yaml", "MinCount: 0", "MinCount: 4")
    idle.instances = [idle.instances[0] | head]
    assert idle.verdicts() == []


def test_booting_static_nodes_are_no_shortfall(static):
    static.remove("cloudtrail.json", "sinfo.txt")
    static.replace("cluster.yaml", "MinCount: 16", "MinCount: 2")
    booting = {"State": {"Name": "pending"}, "LaunchTime": ago(1)}
    static.instances = [instance | booting for instance in static.instances]
    assert static.counts(P5) == (2, 0)
    assert static.verdicts() == []


def test_a_config_that_nothing_ties_to_the_cluster_requests_nothing(idle):
    idle.replace("cluster.yaml", "MinCount: 0", "MinCount: 4")
    idle.remove("describe-cluster.json")
    assert idle.verdicts() == []
    (idle.folder / "cluster.yaml").rename(idle.folder / "hpc.yaml")
    assert idle.verdicts() == [f"warning static-nodes-absent {C6I}"]
    idle.write("fleet.json", {"status": "STOPPED", "lastStatusUpdatedTime": ago(90)})
    assert idle.verdicts() == []


def test_a_launch_template_declares_a_compute_resource(idle):
    idle.remove("cluster.yaml")
    tags = {"node-type": "Compute", "cluster-name": "hpc", "queue-name": "cpu"}
    tags |= {"compute-resource-name": "c6i"}
    listed = [{"Key": f"parallelcluster:{key}", "Value": value} for key, value in tags.items()]
    data = {"InstanceType": "c6i.4xlarge"}
    data |= {"TagSpecifications": [{"ResourceType": "instance", "Tags": listed}]}
    version = {"LaunchTemplateId": "lt-1", "VersionNumber": 1, "LaunchTemplateData": data}
    idle.write("launch-templates.json", {"LaunchTemplateVersions": [version]})
    assert (idle.pool(C6I).obtained, idle.pool(C6I).instance_types) == (0, ["c6i.4xlarge"])
    assert idle.verdicts() == []


@pytest.mark.parametrize(
    "gone", [[], ["describe-cluster.json", "sinfo.txt", "cluster.yaml", "activities.json"]]
)
def test_nodes_that_shut_themselves_down_are_a_launch_loop(looping, gone):
    looping.remove(*gone)
    assert looping.verdicts() == [f"error launch-loop {A100}"]


@pytest.mark.parametrize(
    ("lives", "loops"),
    [
        ([(50, None), (30, None), (10, None)], True),  # EC2 gave no time
        ([(30, 20), (15, 5)], False),
        ([(400, 20), (400, 10), (400, 5)], False),
        ([(200, 190), (180, 170), (160, 150)], False),
    ],
)
def test_a_loop_takes_three_young_nodes_within_an_hour(looping, lives, loops):
    looping.remove("describe-cluster.json", "sinfo.txt")
    head, node = looping.instances[:2]
    looping.instances = [head, *(shut_down(node, n, *life) for n, life in enumerate(lives))]
    assert looping.verdicts() == [f"error launch-loop {A100}"] * loops


def test_a_node_that_lasts_ends_the_loop(looping):
    looping.remove("describe-cluster.json", "sinfo.txt")
    head, node = looping.instances[:2]
    lasting = node | {"State": {"Name": "running"}, "LaunchTime": ago(30), "StateReason": {}}
    looping.instances = [head, lasting, *(shut_down(node, n, 50, 44) for n in range(3))]
    assert looping.verdicts() == []


def test_the_log_shows_nodes_that_hang_while_they_bootstrap(idle):
    error = "Node bootstrap error: Resume timeout expires for node cpu-dy-c6i-{}(10.0.0.1)"
    idle.write("clustermgtd", log(*((at, error.format(1)) for at in (5, 4, 3))))
    assert idle.verdicts() == []
    idle.write("clustermgtd", log(*((5, error.format(n)) for n in (1, 2, 3))))
    assert idle.verdicts() == [f"error launch-loop {C6I}"]


def test_protected_mode_outlasts_the_nodes_that_caused_it(looping):
    looping.instances = looping.instances[:1]
    assert looping.verdicts() == [f"error protected-mode {A100}"]
    looping.keep_only("describe-cluster.json")
    assert looping.verdicts() == ["error protected-mode hpc"]
    looping.replace("describe-cluster.json", "PROTECTED", "RUNNING")
    assert looping.verdicts() == []


@pytest.mark.parametrize(
    ("listing", "verdicts"),
    [
        ("PARTITION AVAIL NODELIST\ncpu* up infinite 2 down~ cpu-st-c6i-[1-2]", ["error"]),
        ("PARTITION AVAIL NODELIST\ncpu* inact infinite 2 idle~ cpu-st-c6i-[1-2]", []),
        ("PARTITION AVAIL NODELIST\ncpu* up infinite 2 maint~ cpu-st-c6i-[1-2]", []),
        (f"{HEADER}inactive partition root {ago(30)} cpu-st-c6i-[1-2]", []),
        ("NodeName=cpu-st-c6i-1 Arch=x86_64\n   State=IDLE+CLOUD+POWERED_DOWN", ["warning"]),
    ],
)
def test_slurms_static_nodes_are_requested_while_their_queue_runs(idle, listing, verdicts):
    idle.remove("describe-cluster.json", "cluster.yaml")
    idle.write("slurm.txt", listing)
    assert [verdict.split()[0] for verdict in idle.verdicts()] == verdicts


@pytest.mark.parametrize("gives_up", [False, True])
def test_a_log_that_was_filtered_for_errors_still_corrects_slurms_code(idle, gives_up):
    lines = [(3, f"Error in CreateFleet request (r-1): {QUOTA}")]
    if gives_up:
        lines.append((3, f"Failed to launch following nodes, setting nodes to DOWN: {names(3)}"))
    else:
        idle.write("sinfo.txt", f"{HEADER}{NO_CAPACITY}{FAILED} root {ago(3)} cpu-dy-c6i-[1-3]\n")
    idle.write("errors.log", log(*lines))
    assert idle.counts(C6I) == (3, 0)
    assert idle.verdicts() == [f"error quota-exceeded {C6I}"]


def test_clustermgtd_names_the_resources_that_it_disabled(idle):
    event = "ComputeResourceFailureEvent(timestamp=datetime.datetime(2026, 3, 2, 11, 55, 3, 120, "
    event += "tzinfo=datetime.timezone.utc), error_code='InsufficientInstanceCapacity')"
    line = "The following compute resources are in down state due to insufficient capacity: "
    idle.write("clustermgtd", log((1, f"{line}{{'cpu': {{'c6i': {event}}}}}, compute resources")))
    assert f"{idle.pool(C6I).attempts[0].at:%T}" == "11:55:03"
    assert idle.verdicts() == [f"error insufficient-capacity {C6I}"]


def test_the_fleets_own_status_outranks_an_older_log(idle):
    idle.write("clustermgtd", log((50, "Setting cluster into protected mode due to failures")))
    assert idle.verdicts() == []
    idle.replace("describe-cluster.json", "RUNNING", "UNKNOWN")
    assert idle.verdicts() == [f"error protected-mode {C6I}"]


def test_old_files_are_judged_as_of_the_newest_log_line(idle):
    idle.write("slurm_resume.log", log(*failed_resume(3)))
    (snapshot,) = assemble(load_paths([idle.folder]).documents, None)
    assert [pool.unfilled for pool in snapshot.pools if pool.live and pool.name == C6I] == [3]


def test_a_call_finds_its_pool_by_the_templates_name(static):
    static.remove("sinfo.txt")
    static.instances = []
    static.write("hpc.json", {"clusterName": "hpc", "computeFleetStatus": "RUNNING"})
    assert static.counts(P5) == (16, 0)
    assert static.verdicts() == [f"error insufficient-capacity {P5}"]


def test_an_end_that_precedes_the_launch_does_not_hide_a_launch_loop(tmp_path):
    case = EditedCase("pcluster-gpu-nodes-fail-bootstrap", tmp_path)
    case.remove("cluster.yaml", "describe-cluster.json", "sinfo.txt")
    case.replace("instances.json", "(2026-03-02", "(2025-03-02")
    assert "error launch-loop hpc/gpu/a100" in case.verdicts()


def test_an_unexplained_shortfall_quotes_slurm_and_the_cluster(tmp_path):
    case = EditedCase("slurm-static-nodes-missing", tmp_path)
    case.remove("cloudtrail.json")
    reason = "Scheduler health check failed"
    case.replace(
        "sinfo.txt", "(Code:InsufficientInstanceCapacity)Failure when resuming nodes", reason
    )
    failure = {"failureCode": "StaticNodeBootstrapFailure", "failureReason": "Nodes failed."}
    status = {"clusterStatus": "CREATE_FAILED", "computeFleetStatus": "UNKNOWN"}
    case.write("status.json", {"clusterName": "hpc", "failures": [failure], **status})
    cause = case.diagnose().causes()["hpc/gpu/p5"]
    quoted = {item.text for item in cause.evidence if item.quoted}
    assert quoted == {reason, "StaticNodeBootstrapFailure: Nodes failed."}
