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


def text_of(form: Form, has_times: bool = False) -> str:
    """Without the keys that are None. Dates and durations have a meaning only if the data `has_times`."""

    def plain(value: Any, key: str) -> Any:
        if isinstance(value, datetime.date | np.datetime64 | Duration):
            if not (has_times and (found := days(np.array([value], object)))):
                raise ValueError(f"`{key}` is {value!r}, but the data holds no dates; give a number in its own unit")
            value = found[0][0]
        if hasattr(value, "_form"):
            value = value._form()
        if isinstance(value, dict):
            return {name: plain(item, name) for name, item in value.items() if item is not None}
        if isinstance(value, list | tuple | range) or np.ndim(value):
            return [plain(item, key) for item in value]
        value = value.item() if isinstance(value, np.generic | np.ndarray) else value
        if not isinstance(value, int | float | str) or (isinstance(value, float) and not math.isfinite(value)):
            advice = "for an infinite `nu` use `RBF`" if key == "nu" else "see `help` for what it takes"
            raise ValueError(f"`{key}` cannot be {value!r}; {advice}")
        return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value

    return json.dumps(plain(form, ""))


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
