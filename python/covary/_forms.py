"""The library's saved forms, as JSON. See docs/saving.md."""

import datetime
import json
import math
import os
import uuid
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ._data import Duration, days

Form: TypeAlias = dict[str, Any]
PathLike: TypeAlias = str | os.PathLike[str]


def plain(value: Any, name: str) -> Any:
    """The same in JSON's own types, without the keys that are None."""
    if isinstance(value, datetime.date | np.datetime64 | Duration):
        value = np.asarray(days([value]))[0]
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(own, key) for key, own in value.items() if own is not None}
    if isinstance(value, list | tuple | range):
        return [plain(own, name) for own in value]
    if hasattr(value, "_form"):
        return plain(value._form(), name)
    if not isinstance(value, int | float | str) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{name} cannot be {value!r}; give a finite number, or what its docstring lists")
    return value


def text_of(form: Form) -> str:
    return json.dumps(plain(form, "it"))


def write(path: PathLike, text: str) -> None:
    """Whole or not at all."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_text(text, encoding="utf-8")
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read(path: PathLike, kinds: tuple[str, ...], may_be_list: bool = False) -> list[Form]:
    """Each form in the file, with its type. Format 1 names none, so it is taken for the first of the `kinds`."""
    try:
        found = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{os.fspath(path)!r} is not JSON ({error}); give a file from `save` or serde_json") from None
    forms = found if may_be_list and isinstance(found, list) and found else [found]
    for form in forms:
        kind = form.get("covary_type", kinds[0]) if isinstance(form, dict) else type(form).__name__
        if kind not in kinds:
            raise ValueError(
                f"{os.fspath(path)!r} holds a {kind}, not a {' or '.join(kinds)}; load it with the class that saved it"
            )
    return forms
