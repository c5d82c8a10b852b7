from dataclasses import dataclass


@dataclass
class KubernetesState:
    pass
