"""Nodes in a public subnet that get no public address, and so cannot reach AWS's APIs."""

from __future__ import annotations

from dataclasses import replace

from capacity.core.findings import Evidence, Finding
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.wording import listed


def with_address_fault(snapshot: Snapshot, pool: Pool, finding: Finding) -> Finding:
    """For a finding that no node comes up. Route tables are not read, so this is only a lead."""
    subnets = [snapshot.subnets.get(place.subnet_id or "") for place in pool.places]
    public = [subnet.id for subnet in subnets if subnet and "public-ip" in subnet.purpose]
    if not (public and len(public) == len(subnets) and _has_several_interfaces(snapshot, pool)):
        return finding
    evidence = Evidence(
        f"The launch template has several network interfaces. EC2 gives such an instance no "
        f"public IP address, even in {listed(public)}, where others get one."
    )
    advice = (
        "Launch in a private subnet that has a NAT route or VPC endpoints, unless this subnet "
        "already has them."
    )
    return replace(
        finding,
        summary=f"{finding.summary.rstrip('.')}. The nodes get no public IP address in their "
        "public subnet.",
        evidence=(*finding.evidence, evidence),
        fix=replace(finding.fix, summary=f"{advice} {finding.fix.summary}"),
    )


def _has_several_interfaces(snapshot: Snapshot, pool: Pool) -> bool:
    """A pool without a group shows its template only in its instances' tags."""
    templates = [launch.template for launch in pool.launches if launch.template]
    tagged = {instance.tags.get("aws:ec2launchtemplate:id", "") for instance in pool.instances}
    templates = templates or [v for key in tagged for v in snapshot.templates.get(key, [])[-1:]]
    return bool(templates) and all(
        any(path.startswith("NetworkInterfaces[1].") for path in template.settings)
        for template in templates
    )
