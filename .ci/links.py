"""Checks the links and images of the manual in a folder: links.py FOLDER.

Each must lead to a file there, and to a heading in it if it names one. The page that registries show can have none but absolute ones.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SHOWN_BY_REGISTRIES = "package.md"


def prose(page: Path) -> str:
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!https://)([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if page.name == SHOWN_BY_REGISTRIES or not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page}: {link}"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    pages = [folder / "README.md", folder / "CHANGELOG.md", *sorted(folder.glob("docs/*.md"))]
    sys.exit("\n".join(link for page in pages for link in broken(page)) or None)
