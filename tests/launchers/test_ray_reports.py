import pytest

from tests.support.cases import AT, case_input
from tests.support.edited_cases import EditedCase, ago, shut_down

WORKER = "tune/worker"
FAILURE = " worker: InsufficientInstanceCapacity (latest_attempt: 11:59:52)"
DEMAND = " {'CPU': 4.0, 'GPU': 1.0} * 1 (PACK): 5+ pending placement groups"
NO_CAPACITY = [f"error insufficient-capacity {WORKER}"]


@pytest.fixture
def failing(tmp_path):
    return EditedCase("ray-no-gpu-capacity", tmp_path)


@pytest.fixture
def full(tmp_path):
    return EditedCase("ray-old-failure-workers-up", tmp_path)


def test_pending_work_is_what_a_failing_type_requests(failing):
    assert failing.counts(WORKER) == (5, 0)
    failing.replace("status.txt", DEMAND, " {'GPU': 0.5}: 3+ pending tasks/actors")
    assert failing.counts(WORKER) == (2, 0)
    failing.replace("status.txt", ": 3+", ": 300+")
    assert failing.counts(WORKER) == (5, 0)


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("VcpuLimitExceeded", "quota-exceeded"),
        ("UnauthorizedOperation", "launch-denied"),
        ("LaunchFailed", "unexplained-shortfall"),
    ],
)
def test_the_code_names_the_cause(failing, code, rule):
    failing.replace("status.txt", "InsufficientInstanceCapacity", code)
    assert failing.verdicts() == [f"error {rule} {WORKER}"]


def test_the_verbose_text_names_the_cause_under_autoscaler_v2(failing):
    text = " worker: LaunchFailed (latest_attempt: 11:59:52) - launch failed with VcpuLimitExceeded"
    failing.replace("status.txt", FAILURE, text)
    assert failing.verdicts() == [f"error quota-exceeded {WORKER}"]


@pytest.mark.parametrize(
    ("printed", "failed"), [("2026-03-02 04:00", "03:59"), ("2026-03-03 00:00", "23:59")]
)
def test_the_head_node_may_keep_any_time_zone(failing, printed, failed):
    failing.replace("status.txt", "2026-03-02 12:00", printed)
    failing.replace("status.txt", "11:59", failed)
    assert failing.verdicts() == NO_CAPACITY


def test_a_try_that_is_under_way_does_not_hide_the_failure(failing):
    failing.replace("status.txt", "(no pending nodes)", "worker, 5 launching")
    assert failing.verdicts() == NO_CAPACITY


def test_a_status_without_its_config_finds_its_cluster_by_the_tags(failing):
    failing.remove("cluster.yaml")
    assert failing.verdicts() == NO_CAPACITY


def test_without_aws_the_status_gives_the_count(failing):
    failing.keep_only("cluster.yaml", "status.txt")
    assert failing.counts(WORKER) == (5, 0)
    assert [verdict.split()[::2] for verdict in failing.verdicts()] == [["error", WORKER]]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (DEMAND, " (no resource demands)"),  # the job was cancelled
        (FAILURE, " worker: NodeTerminated (ip: 10.0.0.7)"),
        (FAILURE, " (no failures)"),  # nothing shows that it has waited long
        ("2026-03-02", "2026-02-20"),
    ],
)
def test_near_misses_are_quiet(failing, old, new):
    failing.replace("status.txt", old, new)
    assert failing.verdicts() == []


def test_work_that_queues_in_a_full_cluster_is_not_waiting_for_a_node(full):
    full.replace("status.txt", " (no resource demands)", DEMAND)
    assert full.pool(WORKER).waiting == []
    assert full.verdicts() == []


def test_a_listed_group_and_a_log_show_how_long_work_has_waited(failing):
    failing.replace("status.txt", FAILURE, " (no failures)")
    status = (failing.folder / "status.txt").read_text()
    failing.write("status.txt", status.replace("12:00:00", "11:45:00") + status)
    (work,) = failing.pool(WORKER).waiting
    assert ((AT - work.since).seconds, work.count, work.nodes) == (900, 5, 5)

    stats = {"creation_request_received_ns": f"{AT.timestamp() - 1800:.0f}000000000"}
    group = {"placement_group_id": "1", "state": "PENDING", "stats": stats}
    failing.write("groups.txt", [group | {"bundles": [{"unit_resources": {"CPU": 4, "GPU": 1}}]}])
    assert (AT - failing.pool(WORKER).waiting[0].since).seconds == 1800


def test_min_workers_is_requested_only_of_a_running_cluster(full):
    full.remove("status.txt")
    head, *workers = full.instances
    full.instances = [head, *workers[:1]]
    assert full.counts(WORKER) == (4, 1)
    assert full.verdicts() == [f"error unexplained-shortfall {WORKER}"]
    for heads in ([], [head | {"State": {"Name": "stopped"}}], [head | {"LaunchTime": ago(4)}]):
        full.instances = heads
        assert full.verdicts() == []
    full.instances = [head]
    full.replace("instances.json", "up-to-date", "setting-up")
    assert full.verdicts() == []


@pytest.mark.parametrize(
    ("code", "errors"),
    [("Client.InstanceInitiatedShutdown", 1), ("Client.UserInitiatedShutdown", 0)],
)
def test_workers_that_shut_themselves_down_are_a_launch_loop(full, code, errors):
    full.remove("status.txt", "cluster.yaml")
    head, worker = full.instances[:2]
    full.instances = [head, *(shut_down(worker, at, at, at - 5, code) for at in (30, 20, 10))]
    assert full.verdicts() == [f"error launch-loop {WORKER}"] * errors


@pytest.mark.parametrize(("first_seen", "errors"), [("11:45:00", 1), ("11:55:00", 0)])
def test_work_that_waits_ten_minutes_with_no_node_coming_is_an_error(failing, first_seen, errors):
    failing.replace("status.txt", FAILURE, " (no failures)")
    status = (failing.folder / "status.txt").read_text()
    failing.write("status.txt", status.replace("12:00:00", first_seen) + status)
    assert failing.verdicts() == [f"error work-waiting {WORKER}"] * errors
    failing.replace("status.txt", "(no pending nodes)", "worker, 5 launching")
    assert failing.verdicts() == []


def test_cloudtrail_says_what_launch_failed_hides(tmp_path):
    case = EditedCase("ray-vcpu-quota", tmp_path)
    status = (case_input("ray-no-gpu-capacity") / "status.txt").read_text()
    status = status.replace(" 1 head", " 2 gpu-worker")
    case.write(
        "status.txt",
        status.replace(FAILURE, " gpu-worker: LaunchFailed (latest_attempt: 11:59:52)"),
    )
    assert case.counts("tune/gpu-worker") == (3, 2)
    assert case.verdicts() == ["error quota-exceeded tune/gpu-worker"]
