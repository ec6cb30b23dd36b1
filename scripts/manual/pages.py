"""MkDocs' hook for the pages that are not in docs/.

Links are written to work in the repository. Whatever they reach outside docs/ becomes a page: a
header as its reference, Markdown as it is, and any other file as a listing. In a page,
`<!-- headers: GLOB -->` stands for a table of those headers.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

import headers

ROOT = headers.INCLUDE.parent
DOCS = ROOT / "docs"
CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!\w+:)([^)#\s]+)", re.S)
HEADER_TABLE = re.compile(r"<!-- headers: (\S+) -->")


def address(path: Path) -> str:
    """Where the site has this file of the repository."""
    if path.is_relative_to(DOCS):
        return str(path.relative_to(DOCS))
    name = path.relative_to(ROOT)
    if path.parent == ROOT and path.suffix == ".md":
        return "index.md" if path.name == "README.md" else path.name
    return f"{name}.md" if path.is_relative_to(headers.INCLUDE) else f"source/{name}.md"


def markdown_of(path: Path) -> str:
    if path.is_relative_to(headers.INCLUDE):
        return headers.page(path)
    if path.suffix == ".md":
        return HEADER_TABLE.sub(lambda found: headers.table(found[1]), path.read_text())
    return (
        "---\nsearch: {exclude: true}\n---\n"
        f"# {path.relative_to(ROOT)}\n\n````{path.suffix[1:]}\n{path.read_text()}````"
    )


def with_site_links(path: Path, reach: Callable[[Path], None]) -> str:
    """A link to no file is left as it is, for MkDocs to report."""

    def moved(found: re.Match[str]) -> str:
        target = (path.parent / found[1]).resolve() if found[1] else None
        if target is None or not target.is_file():
            return found[0]
        reach(target)
        return "](" + os.path.relpath(address(target), os.path.dirname(address(path)))

    return CODE_OR_LINK.sub(moved, markdown_of(path))


def on_files(files: Any, config: Any) -> None:
    done: set[str] = set()
    waiting = [ROOT / "README.md", *DOCS.rglob("*.md")]
    while waiting:
        path = waiting.pop()
        name, in_docs = address(path), path.is_relative_to(DOCS)
        if name in done or (in_docs and path.suffix != ".md"):
            continue
        done.add(name)
        if in_docs:
            files.remove(files.get_file_from_path(name))
        files.append(File.generated(config, name, content=with_site_links(path, waiting.append)))
