"""Puts the library's messages into Python's terms, with the user's names for the columns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ._native import Model


class FitWarning(UserWarning):
    """A doubt about a fit, and what to do about it."""


IN_PYTHON = [
    (r"(?:a `GeneralizedGp` with )?`Family::(\w+)`", r'`family="\1"`'),
    (r"`Matern::new\(1\.0\)\.with_nu\(0\.5\)`", "`Matern(nu=0.5)`"),
    (
        r"(?:for a map or a detailed function use|on one column `Gp` is|use `with_neighbors`).*",
        "set `neighbors`, or use fewer rows",
    ),
    (r"`vecchia::VecchiaGp`", "`neighbors`"),
    (r"`(?:Targets::)?with_(noise_variance|memory_limit|exposures|trials)`", r"`\1`"),
    (r"drop the row, or pass `Targets.*", "drop the row"),
    (r"`Inference::Laplace`", '`inference="laplace"`'),
    (r"mean_degree", "trend"),
    (r"`pending\(\)`", "`pending`"),
    (r"with `ard`", "with a list of length scales"),
    (r"add a step there with `Mean::basis`", "add a `Gate` that opens there to the kernel"),
    (r"give the `Gp` a noise variance", "set `noise_variance`"),
    (r",? and test any kernel of your own with `check_kernel`", ""),
    (r"give `tell_constrained` as many as `with_constraints` declares.*", "give `excesses` as many as `constraints` declares"),
    (r"`Optimizer::pareto` makes", "a list of goals makes"),
]


def translated(text: str, columns: Sequence[str] = ()) -> str:
    for rust, python in IN_PYTHON:
        text = re.sub(rust, python, text)

    def named(match: re.Match[str]) -> str:
        return f"{match[1]} {columns[int(match[2])]!r}" if int(match[2]) < len(columns) else match[0]

    return re.sub(r"\b(column|dimension) (\d+)\b", named, text)


@contextmanager
def translating(columns: Sequence[str] = ()) -> Iterator[None]:
    try:
        yield
    except (ValueError, MemoryError) as error:
        if type(error) in (ValueError, MemoryError):
            is_of_x = str(error).startswith(("x ", "the query ", "kernel ", "invalid x", "invalid query", "dimension "))
            error.args = (translated(str(error), columns if is_of_x else ()),)
        raise


def param_names(model: Model, columns: Sequence[str]) -> dict[str, str]:
    """The library's name for each parameter, and the same with its column's name for its index."""

    def named(name: str, column: int | None) -> str:
        match = re.fullmatch(r"(.*\b(?:length_scale|origin|unit))\[\d+\]", name)
        return f"{match[1]}[{repr(columns[column])[1:-1]}]" if match and column is not None and columns else name

    return {name: named(name, column) for name, _, column in model.params()}


def remark(text: str, names: dict[str, str], columns: Sequence[str]) -> str:
    """A line of a report, or a warning, given the `param_names`."""
    return re.sub(r'"([^"]*)"', lambda match: f'"{names.get(match[1], match[1])}"', translated(text, columns))


def report(model: Model, columns: Sequence[str]) -> str:
    lines, names = model.report().split("\n"), param_names(model, columns)
    first = next(i for i, line in enumerate(lines) if re.match(r"parameter +value", line))
    cells = [("parameter", "parameter"), *names.items()]
    old_width = min(max(len(old) for old, _ in cells), 60)  # as the library pads them
    width = max(len(new) for _, new in cells)
    table = [new.ljust(width) + line[max(old_width, len(old)) :] for (old, new), line in zip(cells, lines[first:], strict=False)]
    head, tail = ([remark(line, names, columns) for line in part] for part in (lines[:first], lines[first + len(table) :]))
    return "\n".join(head + table + tail)
