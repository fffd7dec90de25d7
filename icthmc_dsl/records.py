"""`dataclass`, with less to do at import.

The standard one compiles six methods from text, for each class. For our hundreds of classes that took a
quarter of a lint. Here it compiles only `__init__`, and the other methods are shared. It is mypy that keeps a
frozen one from changing, as a guard on each assignment would slow small runs by a tenth.
"""

import dataclasses
from operator import attrgetter
from typing import Any, dataclass_transform


@dataclass_transform(field_specifiers=(dataclasses.field,))
def dataclass(cls: type | None = None, *, frozen: bool = False, eq: bool = True, repr: bool = True) -> Any:
    """A frozen class and its bases must all use the same decorator, so public ones keep the standard one."""

    def make(cls: type) -> type:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or one is made, slowly, from the signature
        dataclasses.dataclass(eq=False, repr=False)(cls)
        methods: dict[str, Any] = {"__repr__": _repr} if repr else {}
        if eq:
            methods |= _by_value(cls, frozen)
        for name in methods.keys() - vars(cls).keys():
            setattr(cls, name, methods[name])
        return cls

    return make(cls) if cls else make


def _by_value(cls: type, is_hashable: bool) -> dict[str, Any]:
    names = [each.name for each in dataclasses.fields(cls) if each.compare]
    # Always a tuple, which takes any object, even an array or NaN, as equal to itself.
    key = attrgetter(*names) if len(names) > 1 else lambda self: tuple([getattr(self, n) for n in names])

    def equals(self: Any, other: Any) -> Any:
        return key(self) == key(other) if type(other) is type(self) else NotImplemented

    return {"__eq__": equals, "__hash__": (lambda self: hash(key(self))) if is_hashable else None}


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
