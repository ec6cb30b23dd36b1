"""Turns a public C header into its page of the reference.

Blank lines part a header into groups: a comment, and the declarations that it describes. A comment
of the form `---- Title ----` opens a section, and one whose title is `Internal` ends the page.
"""

import os
import re
import textwrap
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
PLUMBING = re.compile(r"^(#ifndef .*|#define \w+_H|#endif|#include .*|XISHU_\w+_DECLS)$", re.M)
SECTION = re.compile(r"---- ([^.:]*?)(?:[.:] (.*?))? ----(.*)", re.S)
BLANK_LINE_OUTSIDE_BRACES = re.compile(r"\n\n+(?=\S)")
INLINE_BODY = re.compile(r"\n\{\n.*?\n\}", re.S)
DECLARED = re.compile(
    r"""^(?:XISHU_API|static\ inline|__attribute__\S*)\s[\w\s*]*?(\w+)\(  # a function
      | ^typedef\ (?:struct|enum)\ (\w+)\ \{
      | ^enum\ \{(?:\s|/\*(?s:.*?)\*/)*(\w+)  # constants go by the first
      | ^typedef\ [\w\ *]*?(\w+)[;(]""",
    re.M | re.X,
)


def split_comment(group: str) -> tuple[str, str]:
    """The text of the comment that opens `group`, and the code after it."""
    match = re.match(r"/\* (.*?)\s*\*/\s*(.*)", group, re.S)
    return (re.sub(r"(?m)^ \* ?", "", match[1]), match[2]) if match else ("", group)


def linked(name: str, header: Path) -> str:
    """`name` as a link, if it is that of another public header."""
    for folder in INCLUDE, header.parent:
        if (folder / name).exists():
            return f"[{name}]({os.path.relpath(folder / name, header.parent)})"
    return name


def escaped(text: str) -> str:
    return re.sub(r"[*\[\]]", r"\\\g<0>", text).replace("<", "&lt;")


def sentences(text: str, header: Path) -> str:
    """Outside backquotes, what looks like Markdown is C."""
    parts = " ".join(text.split()).split("`")
    for at in range(0, len(parts), 2):
        parts[at] = re.sub(r"[\w/]+\.h\b", lambda name: linked(name[0], header), escaped(parts[at]))
    return "`".join(parts)


def prose(comment: str, header: Path) -> list[str]:
    """A paragraph whose spaces line up columns keeps its layout."""
    return [
        f"```text\n{textwrap.dedent(text)}\n```" if "  " in text else sentences(text, header)
        for text in comment.strip("\n").split("\n\n")
    ]


def summary(header: Path) -> str:
    """The first sentence of its opening comment."""
    opening = " ".join(split_comment(header.read_text())[0].split())
    return escaped(re.split(r"(?<=\.) ", opening)[0])


def page(header: Path) -> str:
    opening, rest = split_comment(header.read_text())
    blocks = [f"# {header.relative_to(INCLUDE)}", *prose(opening, header)]
    level = "##"
    for group in BLANK_LINE_OUTSIDE_BRACES.split(PLUMBING.sub("", rest).strip()):
        comment, code = split_comment(group)
        if section := SECTION.match(comment):
            if section[1] == "Internal":
                break
            blocks.append(f"## {section[1]}")
            level, comment = "###", (section[2] or "") + section[3]
        if names := ["".join(found) for found in DECLARED.findall(code)]:
            blocks.append(f"{level} {', '.join(names)}")
        blocks += prose(comment, header)
        if code:
            blocks.append(f"```c\n{INLINE_BODY.sub(';', code)}\n```")
    included = re.findall(r'(?m)^#include "(.*)"', rest)
    if included:
        blocks.append(f"It includes {', '.join(linked(name, header) for name in included)}.")
    return "\n\n".join(blocks)


def table(pattern: str) -> str:
    """The headers that match, for a page in docs/."""
    rows = [
        f"| [{header.relative_to(INCLUDE)}](../include/{header.relative_to(INCLUDE)}) "
        f"| {summary(header)} |"
        for header in sorted(INCLUDE.glob(pattern))
    ]
    return "\n".join(["| header | about |", "| --- | --- |", *rows])
