from dataclasses import dataclass


@dataclass
class SlurmQueue:
    pass
