"""One record of DescribeInstanceTypes, reduced, for the AWS reader and the catalogue script."""

from __future__ import annotations

from typing import Any

from capacity.core.resources import InstanceType


def reduce_instance_type(record: dict[str, Any]) -> InstanceType:
    gpus = (record.get("GpuInfo") or {}).get("Gpus") or []
    neurons = (record.get("NeuronInfo") or {}).get("NeuronDevices") or []
    network = record.get("NetworkInfo") or {}
    default_card = network.get("DefaultNetworkCardIndex", 0)
    cards = [c for c in network.get("NetworkCards") or [] if c["NetworkCardIndex"] == default_card]
    strategies = (record.get("PlacementGroupInfo") or {}).get("SupportedStrategies")
    usage_classes = record.get("SupportedUsageClasses")
    return InstanceType(
        name=record["InstanceType"],
        vcpus=(record.get("VCpuInfo") or {}).get("DefaultVCpus"),
        memory_mib=(record.get("MemoryInfo") or {}).get("SizeInMiB"),
        architectures=tuple((record.get("ProcessorInfo") or {}).get("SupportedArchitectures", ())),
        # A fractional GPU is listed with a count of zero, and is still one device.
        gpus=sum(gpu.get("Count") or 1 for gpu in gpus),
        gpu_name=gpus[0].get("Name") if gpus else None,
        gpu_maker=gpus[0].get("Manufacturer") if gpus else None,
        neuron_devices=sum(device.get("Count", 0) for device in neurons),
        network_interfaces=(cards[0] if cards else network).get("MaximumNetworkInterfaces"),
        addresses_per_interface=network.get("Ipv4AddressesPerInterface"),
        efa=network.get("EfaSupported"),
        placement_strategies=None if strategies is None else tuple(strategies),
        usage_classes=None if usage_classes is None else tuple(usage_classes),
    )
