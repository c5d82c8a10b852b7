from dataclasses import dataclass


@dataclass
class RayCluster:
    pass
