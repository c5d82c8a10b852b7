"""Lists the model classes that scripts get from `load_paths`, `assemble` and `diagnose`."""

import dataclasses
import enum
import typing

from capacity.core.diagnosis import Diagnosis
from capacity.core.documents import InputError
from capacity.core.rule import Rule
from capacity.readers.load import Loaded


def members(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.name[0] != "_"]
    return list(kind.__members__) if issubclass(kind, enum.Enum) else []


def model_classes():
    found, waiting = {}, [Diagnosis, Loaded, Rule, InputError]
    while waiting:
        kind = waiting.pop()
        waiting += kind if isinstance(kind, list) else typing.get_args(kind)
        path = f"{getattr(kind, '__module__', '')}:{getattr(kind, '__name__', '')}"
        if path.startswith("capacity.") and path not in found:
            found[path] = members(kind)
            if dataclasses.is_dataclass(kind):
                waiting += typing.get_type_hints(kind).values()
    return dict(sorted(found.items()))
