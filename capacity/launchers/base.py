"""What a launcher provides. Each has a package here, and a line in `LAUNCHERS`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from capacity.core.changes import Topic
from capacity.core.coverage import ResourceType
from capacity.core.pools import CountStep, Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.wording import Edit, Wording
from capacity.readers.aws import AwsAccount

_CLUSTER_TAG_PREFIX = "kubernetes.io/cluster/"


@dataclass(frozen=True)
class Origin:
    """What an instance or a launch shows of who started it."""

    tags: Mapping[str, str]
    instance_type: str | None
    user_agent: str = ""  # of a launch
    templates: tuple[str, ...] = ()  # the ids and names that a launch gives


class Launcher:
    kind: ClassVar[PoolKind]
    tool: ClassVar[Tool | None] = None  # None: several tools can make its pools
    traits: ClassVar[Traits] = Traits()
    user_agent: ClassVar[str | None] = None  # what its calls to EC2 have in theirs
    # Data, besides groups and instances, that must be readable before a pool counts as deleted.
    listed_by: ClassVar[tuple[ResourceType, ...]] = ()

    def find_pools(self, account: AwsAccount) -> None:
        """Add to the snapshot the pools that AWS lists."""

    def listed_owner(self, snapshot: Snapshot, origin: Origin) -> Pool | None:
        """Like `owner`, where only the pools that AWS lists can tell."""
        return None

    def owner(self, origin: Origin) -> Pool | None:
        """The pool, still empty, that started this instance or launch, if this launcher did."""
        return None

    def pool_of_failed_call(self, snapshot: Snapshot, origin: Origin) -> Pool | None:
        """For a launcher that calls EC2 itself besides keeping a group."""
        return None

    def add_empty_pools(self, account: AwsAccount) -> None:
        """Add the pools that are declared in AWS, and that no instance or launch has shown."""

    def is_probe(self, origin: Origin) -> bool:
        """Whether this launch is only the launcher's test of its permissions."""
        return False

    def finish(self, snapshot: Snapshot) -> None:
        """Work out its pools' launch attempts and demand, once all input has been read."""

    def word(self, edit: Edit) -> Wording:
        """A change to one of its pools, in the tool that the edit names."""
        return Wording(replaces_nodes=edit.pool.has_nodes)

    def inspect(self, snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
        """A command that prints the pool's launch settings, or its latest launches."""
        return Wording()

    def history(self, snapshot: Snapshot, pool: Pool) -> list[CountStep]:
        """The pool's past counts, oldest first, as far as the snapshot shows them."""
        return []

    def outlives_instances(self, snapshot: Snapshot, pool: Pool) -> bool:
        """Whether a pool that the snapshot no longer shows has only scaled to zero."""
        return False

    def pools(self, snapshot: Snapshot) -> list[Pool]:
        return [pool for pool in snapshot.pools if pool.live and pool.kind is self.kind]


def cluster_in(tags: Mapping[str, str]) -> str | None:
    """The Kubernetes cluster that tags name."""
    owners = (key for key in tags if key.startswith(_CLUSTER_TAG_PREFIX))
    return tags.get("eks:eks-cluster-name") or next(
        (key.removeprefix(_CLUSTER_TAG_PREFIX) for key in owners), None
    )
