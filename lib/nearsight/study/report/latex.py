"""A table as LaTeX. It needs the booktabs package, and shrinks to fit if graphicx is loaded."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    # After the \\ that ends a row, LaTeX would read [ and * as its options.
    | {sign: "{" + sign + "}" for sign in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "—": "---",
        "−": "$-$",
        "÷": r"$\div$",
        "×": r"$\times$",
        "±": r"$\pm$",
        "·": r"$\cdot$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≈": r"$\approx$",
        "→": r"$\rightarrow$",
    }
)


def latex_text(text: str) -> str:
    text = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())
    text = re.sub(r"(?<![^\s(])-(?=\d)", "−", text)  # the hyphen of a negative number is a minus
    return text.translate(_ESCAPES)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(latex_text, cells)) + r" \\"


def latex_table(table: Mapping[str, Any], label: str) -> str:
    """`table` is what `printed_table` returns."""
    alignment = "".join("r" if is_numeric else "l" for is_numeric in table["numeric"])
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_text(table['caption'])}}}",
        rf"\label{{tab:{label}}}",
        r"\providecommand{\resizebox}[3]{#3}% graphicx has the real one",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _row(table["columns"]),
        r"\midrule",
        *map(_row, table["rows"]),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
