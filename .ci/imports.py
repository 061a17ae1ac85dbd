"""Fails if a file of `src` imports from a later layer, or if files import each other in a circle.

An import is a path that starts with `crate`, `super` or a child module, and it counts against the file
that defines the item, through any re-exports. See docs/architecture.md.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

# Each may import from those before it.
LAYERS = [
    "error",
    "numeric",
    "data",
    "validation",
    "params",
    "saved",
    "distribution",
    "kernels",
    "likelihood",
    "solver",
    "fit",
    "inference",
    "gp",
    "linear",
    "mcmc",
    "multi_output",
    "gradients",
    "sparse",
    "vecchia",
    "variogram",
    "generalized",
    "forecast",
    "kernel_search",
    "classification",
    "multi_view",
    "local",
    "flow",
    "bayes_opt",
    "surrogate",
    "neural",
]

NOT_CODE = re.compile(r"""//[^\n]*|'(?:\\.|[^\\'])'|"(?:\\.|[^\\"])*\"""", re.DOTALL)
USE = re.compile(r"(\bpub(?:\([^)]*\))?\s+)?\buse\s+([^;]+);")
PATH = re.compile(r"(?<![\w:$])(\w+(?:::\w+)+)")


def paths_in(tree: str) -> Iterator[tuple[Module, str]]:
    """Each path in a `use` tree, with the name that it gets."""
    prefixes: list[Module] = [()]
    for item, delimiter in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, *alias = re.split(r"\s+as\s+", item.strip())
        path = prefixes[-1] + tuple(part for part in written.split("::") if part not in ("", "self"))
        if delimiter == "{":
            prefixes.append(path)
        elif written:
            yield path, (alias or path)[-1]
        if delimiter == "}":
            prefixes.pop()


class Crate:
    """The modules under a folder, less their tests."""

    def __init__(self, root: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in sorted(root.rglob("*.rs")):
            parts = file.relative_to(root).with_suffix("").parts
            if parts[-1] != "tests":
                code = NOT_CODE.sub("", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]
                self.code[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = code
        self.names = {
            module: {name: path for _, tree in USE.findall(code) for path, name in paths_in(tree)}
            for module, code in self.code.items()
        }

    def home(self, module: Module, path: Module) -> Module | None:
        """The module that defines what a path names, unless it is outside the crate."""
        first = path[0]
        if first not in ("crate", "super") and (*module, first) not in self.code:
            return None
        for position, part in enumerate(path):
            if part in ("crate", "super"):
                module = () if part == "crate" else module[:-1]
            elif (*module, part) in self.code:
                module = (*module, part)
            elif part in self.names[module]:
                return self.home(module, self.names[module][part] + path[position + 1 :])
            elif re.search(rf"\b(fn|struct|enum|trait|type|const|static|mod|macro_rules!) {part}\b", self.code[module]):
                return module
            elif listed := re.search(rf"(\w+)::{part}\b", self.code[module]):
                return (*module, listed[1])  # The registry of kernels.
            elif "*" in self.names[module]:
                return self.home(module, self.names[module]["*"][:-1] + path[position:])
        return module

    def imports(self, module: Module) -> set[Module]:
        """A re-export is not a use, and nor is naming a module: what is taken from it counts."""
        code = self.code[module]
        body, names = USE.sub("", code), self.names[module]
        used = [path for public, tree in USE.findall(code) if not public for path, _ in paths_in(tree)]
        paths = [path for path in used if path[-1] not in (self.home(module, path) or ())[-1:]]
        for written in PATH.findall(body):
            first, *rest = written.split("::")
            paths.append((*names.get(first, (first,)), *rest))
        return {home for path in paths if (home := self.home(module, path)) and home != module}


def faults(root: Path) -> Iterator[str]:
    crate = Crate(root)
    graph = {module: crate.imports(module) for module in crate.code if module}
    for module, imports in graph.items():
        if module[0] not in LAYERS:
            yield f"{module[0]} has no place among the layers"
            return
        for other in sorted(imports):
            if other[0] in LAYERS[LAYERS.index(module[0]) + 1 :]:
                yield f"{'/'.join(module)} imports {'/'.join(other)}, which is in a later layer"
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "a circle of imports: " + " -> ".join("/".join(module) for module in circle)
            graph[circle[-2]].remove(circle[-1])


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
