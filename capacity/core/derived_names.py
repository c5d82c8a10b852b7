from dataclasses import dataclass


@dataclass
class DerivedName:
    pass
