"""Tables as Markdown, LaTeX and CSV. In each, a user's text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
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


def as_markdown(summary: Summary) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(escape, cells)) + " |"

    rule = "|:--|" + "--:|" * (len(summary.header) - 1)
    table = "\n".join([line(summary.header), rule, *map(line, summary.rows)])
    return "\n\n".join([table, *map(escape, summary.notes)]) + "\n"


def as_latex(summary: Summary) -> str:
    """A float that needs only the booktabs package."""

    def line(cells: Sequence[str]) -> str:
        return "    " + " & ".join(map(_latex_cell, cells)) + r" \\"

    return "\n".join(
        [
            r"\begin{table}",
            r"  \centering\small",
            rf"  \caption{{{_latex_text(' '.join(summary.notes))}}}",
            rf"  \begin{{tabular}}{{l{'r' * (len(summary.header) - 1)}}}",
            r"    \toprule",
            line(summary.header),
            r"    \midrule",
            *map(line, summary.rows),
            r"    \bottomrule",
            r"  \end{tabular}",
            "\\end{table}\n",
        ]
    )


def _latex_cell(text: str) -> str:
    signed = r"[+-]\d\.\d{3}"
    if re.fullmatch(rf"{signed}( to {signed})?", text):
        return re.sub(signed, r"$\g<0>$", text)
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
