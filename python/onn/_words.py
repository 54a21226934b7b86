"""Keywords as a program's words, so that the program's own rules check them."""

import os
from collections.abc import Iterable, Mapping

# Each value of these is an option of its own. Those of any other are joined by commas.
_REPEATED = {"ignore", "target"}


def words(options: Mapping[str, object]) -> list[str]:
    return [word for name, value in options.items() for word in _option(name, value)]


def _option(name: str, value: object) -> list[str]:
    option = "--" + name.replace("_", "-")
    if value is None or value is False:
        return []
    if value is True:
        return [option]
    if isinstance(value, Mapping):
        return [f"{option}={key}={_joined(one)}" for key, one in value.items()]
    values = _values(value)
    if name in _REPEATED or any(len(_values(one)) > 1 for one in values):
        return [f"{option}={_joined(one)}" for one in values]
    return [f"{option}={_joined(values, 'x' if name == 'size' else ',')}"]


def _values(value: object) -> list[object]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _joined(value: object, separator: str = ",") -> str:
    return separator.join(os.fspath(one) if isinstance(one, os.PathLike) else str(one) for one in _values(value))
