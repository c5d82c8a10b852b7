"""What an EKS node of a given type offers to pods, where no node has been seen.

The kubelet's reservations follow the EKS images' formulas. What the hypervisor and kernel keep
is the one uncertain term, so memory comes with a band. docs/kubernetes.md has the sources.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from capacity.core.kubernetes.quantities import CPU, GIB, MEMORY, MIB, amount
from capacity.core.pools import NodeSettings
from capacity.core.resources import InstanceType

NVIDIA_GPU, AMD_GPU = "nvidia.com/gpu", "amd.com/gpu"
EFA = "vpc.amazonaws.com/efa"
NEURON = ("aws.amazon.com/neuron", "aws.amazon.com/neurondevice", "aws.amazon.com/neuroncore")
KARPENTER_OVERHEAD = 0.075

# Up to this nominal size: the least and the most that never reaches the kubelet, as a share.
_OVERHEAD = (
    (4 * GIB, 0.020, 0.174),
    (16 * GIB, 0.0085, 0.085),
    (64 * GIB, 0.018, 0.084),
    (256 * GIB, 0.016, 0.048),
    (math.inf, 0.016, 0.037),
)
_CPU_RESERVED = ((1, 60.0), (1, 10.0), (2, 5.0), (math.inf, 2.5))  # cores, thousandths of each


@dataclass(frozen=True, slots=True)
class Band:
    low: int  # this much surely fits
    likely: int
    high: int  # more than this never does

    @classmethod
    def exactly(cls, value: int) -> Band:
        return cls(value, value, value)

    def less(self, surely: int, possibly: int = 0) -> Band:
        return Band(
            max(0, self.low - surely - possibly),
            max(0, self.likely - surely),
            max(0, self.high - surely),
        )


@dataclass(frozen=True)
class Budget:
    """Where one resource of a node goes."""

    nominal: int
    deductions: tuple[tuple[str, int], ...]  # these lead from nominal to the likely value
    band: Band


@dataclass(frozen=True)
class Estimate:
    cpu: Budget
    memory: Budget
    karpenter_memory: int  # what Karpenter assumes until it has seen such a node
    devices: dict[str, int]  # only those whose number is known

    @cached_property
    def bands(self) -> dict[str, Band]:
        devices = {name: Band.exactly(count) for name, count in self.devices.items()}
        return {CPU: self.cpu.band, MEMORY: self.memory.band, **devices}


def estimate(
    info: InstanceType, settings: NodeSettings, huge_pages: int | None = None
) -> Estimate | None:
    """None for a type whose size is not known. `huge_pages` is in bytes; None: not known."""
    if not info.vcpus or not info.memory_mib:
        return None
    cores, nominal = info.vcpus * 1000, info.memory_mib * MIB
    fewest, most = _pods_reserved_for(info, settings)
    try:
        cpu = _reservations(CPU, _kube_cpu(info.vcpus), settings)
        memory = _reservations(MEMORY, _kube_memory(most), settings)
        memory.append(("eviction threshold", _eviction(settings, nominal)))
    except ValueError:  # an expression or a placeholder
        return estimate(info, NodeSettings(kubelet_known=False), huge_pages)
    known = settings.kubelet_known and settings.ami_family != "Windows"
    cpu_left = max(0, cores - sum(value for _, value in cpu))
    reserved = sum(value for _, value in memory)
    spared = 0 if MEMORY in settings.kube_reserved else _kube_memory(most) - _kube_memory(fewest)

    capacity = _capacity(nominal).less(huge_pages or 0, _huge_pages(info, huge_pages))
    left = capacity.less(reserved)
    high = capacity.less(reserved - spared).high if known else capacity.high
    overhead = ("hypervisor and kernel", nominal - _capacity(nominal).likely)
    memory = [overhead, *memory, ("huge pages", huge_pages or 0)]
    return Estimate(
        cpu=Budget(cores, tuple(cpu), Band(cpu_left, cpu_left, cpu_left if known else cores)),
        memory=Budget(nominal, tuple(memory), Band(left.low, left.likely, high)),
        karpenter_memory=max(0, _karpenter_capacity(info, info.memory_mib) - reserved),
        devices=_devices(info),
    )


def _capacity(nominal: int) -> Band:
    least, most = next((least, most) for size, least, most in _OVERHEAD if nominal <= size)
    low, high = int(nominal * (1 - most)), int(nominal * (1 - least))
    return Band(low, min(high, max(low, int(nominal * 0.97) - 100 * MIB)), high)


def _huge_pages(info: InstanceType, given: int | None) -> int:
    """What the large EFA GPU nodes were measured to set aside, where nobody says."""
    if given is not None or not info.efa or info.gpus < 8 or not info.name.startswith("p"):
        return 0
    return (21_122 if info.name.startswith(("p3", "p4")) else 42_242) * MIB


def _pods_reserved_for(info: InstanceType, settings: NodeSettings) -> tuple[int, int]:
    """Amazon Linux reserves for the pods that the network could hold, whatever maxPods says."""
    if settings.ami_family == "Bottlerocket" and settings.max_pods:
        return settings.max_pods, settings.max_pods
    if not info.network_interfaces or not info.addresses_per_interface:
        return 0, 737
    by_network = info.network_interfaces * (info.addresses_per_interface - 1) + 2
    if settings.ami_family == "Bottlerocket":
        return min(by_network, 110), by_network
    return by_network, by_network


def _kube_memory(pods: int) -> int:
    return (11 * pods + 255) * MIB


def _kube_cpu(vcpus: int) -> int:
    reserved, left = 0, float(vcpus)
    for cores, share in _CPU_RESERVED:
        reserved += int(min(left, cores) * share)
        left -= min(left, cores)
    return reserved


def _reservations(resource: str, default: int, settings: NodeSettings) -> list[tuple[str, int]]:
    kube = settings.kube_reserved.get(resource)
    return [
        ("kube-reserved", default if kube is None else amount(resource, kube)),
        ("system-reserved", amount(resource, settings.system_reserved.get(resource, 0))),
    ]


def _eviction(settings: NodeSettings, nominal: int) -> int:
    written = str(settings.eviction_hard.get("memory.available", "100Mi"))
    if not written.endswith("%"):
        return amount(MEMORY, written)
    thousandths = amount(CPU, written[:-1])
    disabled = thousandths >= 100_000  # the kubelet reads 100% as "no threshold"
    return 0 if disabled else _capacity(nominal).likely * thousandths // 100_000


def _karpenter_capacity(info: InstanceType, memory_mib: int) -> int:
    size = memory_mib - (64 if "arm64" in info.architectures else 0)
    return (size - math.ceil(size * KARPENTER_OVERHEAD)) * MIB


def _devices(info: InstanceType) -> dict[str, int]:
    maker = (info.gpu_maker or "NVIDIA").upper()
    devices = {
        NVIDIA_GPU: info.gpus if maker == "NVIDIA" else 0,
        AMD_GPU: info.gpus if maker == "AMD" else 0,
    }
    if info.neuron_devices:
        devices[NEURON[0]] = info.neuron_devices
    elif not info.name.startswith(("inf", "trn")):
        devices |= dict.fromkeys(NEURON, 0)
    if info.efa is False:
        devices[EFA] = 0
    return devices
