"""Tables as Markdown, LaTeX and CSV. In each, a user's text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from yolojax.studies.tables import Summary

_LATEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*-'!?"},  # After \\, or doubled, these would act.
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
}
_LATEX_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))
# In characters and lines of the article class's \footnotesize.
_PAGE_WIDTH, _PAGE_LINES, _NAME_WIDTH, _GAP = 78, 38, 28, 2


def as_markdown(summary: Summary) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(escape, cells)) + " |"

    rule = "|:--|" + "--:|" * (len(summary.header) - 1)
    table = "\n".join([line(summary.header), rule, *map(line, summary.rows)])
    # A note that starts like a list or a rule must not become one.
    notes = (re.sub(r"^(\d*)([-+.)])", r"\1\\\2", escape(note)) for note in summary.notes)
    return "\n\n".join([table, *notes]) + "\n"


def as_latex(summary: Summary) -> str:
    """Floats that need only the booktabs package. A table too large for a page becomes several."""
    header, rows, notes = summary
    words = [max(map(len, cell.split()), default=0) for cell in header]
    widths = [max(word, *map(len, cells)) for word, *cells in zip(words, *rows, strict=True)]
    is_wrapped = widths[0] > _NAME_WIDTH
    lines = -(-widths[0] // _NAME_WIDTH) + is_wrapped
    groups, room = [[0]], 0
    for column, width in enumerate(widths[1:], start=1):
        if len(groups[-1]) > 1 and width + _GAP > room:
            groups.append([0])
        room = (
            (room if len(groups[-1]) > 1 else _PAGE_WIDTH - min(widths[0], _NAME_WIDTH))
            - width
            - _GAP
        )
        groups[-1].append(column)
    step = max(1, _PAGE_LINES // lines)
    parts = [(columns, rows[n : n + step]) for columns in groups for n in range(0, len(rows), step)]
    captions = [" ".join(notes), *["Continued."] * (len(parts) - 1)]
    return "\n".join(
        _latex_float([[row[c] for c in columns] for row in (header, *own)], caption, is_wrapped)
        for (columns, own), caption in zip(parts, captions, strict=True)
    )


def _latex_float(cells: list[list[str]], caption: str, is_wrapped: bool) -> str:
    def line(first: str, rest: Iterable[str]) -> str:
        ragged = r"\raggedright " * is_wrapped
        return f"    {ragged}{' & '.join([_latex_text(first), *rest])} \\\\"

    def stacked(title: str) -> str:
        words = r" \\ ".join(map(_latex_text, title.split()))
        return (
            rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{words}\end{{tabular}}" if " " in title else words
        )

    header, *rows = cells
    first = rf"p{{{_NAME_WIDTH / 2}em}}" if is_wrapped else "l"
    return "\n".join(
        [
            r"\begin{table}",
            r"  \centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"  \caption{{{_latex_text(caption)}}}",
            rf"  \begin{{tabular}}{{{first}{'r' * (len(header) - 1)}}}",
            r"    \toprule",
            line(header[0], map(stacked, header[1:])),
            r"    \midrule",
            *(line(name, map(_latex_cell, rest)) for name, *rest in rows),
            r"    \bottomrule",
            r"  \end{tabular}",
            "\\end{table}\n",
        ]
    )


def _latex_cell(text: str) -> str:
    signed = r"[+-]\d+\.\d+"
    if re.fullmatch(rf"{signed}( to {signed}|%)?", text):
        return re.sub(signed, r"$\g<0>$", text).replace("%", r"\%")
    return _latex_text(text)


def _latex_text(text: str) -> str:
    """ASCII, so that any engine compiles it. A letter that TeX lacks shows as its code point."""

    def escape(sign: str) -> str:
        letter, *marks = list(unicodedata.normalize("NFD", sign))
        if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _LATEX_ACCENTS:
            return f"\\{_LATEX_ACCENTS[marks[0]]}{{{letter}}}"
        is_plain = sign.isascii() and sign.isprintable()
        return _LATEX.get(sign, sign if is_plain else f"(U+{ord(sign):04X})")

    return "".join(map(escape, unicodedata.normalize("NFC", " ".join(text.split()))))


def as_csv(records: Sequence[Mapping[str, Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""

    def cell(value: Any) -> Any:
        return re.sub(r"^(?=[=+@\s-])", "'", value) if isinstance(value, str) else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]))
    writer.writeheader()
    writer.writerows({name: cell(value) for name, value in row.items()} for row in records)
    return text.getvalue()
