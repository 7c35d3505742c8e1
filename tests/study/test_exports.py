"""Tables and figures for a paper."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from nearsight.metrics import CaptionScorer
from nearsight.study.chapter import open_chapter
from nearsight.study.report import style
from nearsight.study.report.claims import gain_text, interval_text, judge, mean_interval
from nearsight.study.report.latex import latex_text
from nearsight.study.report.outcome import Outcome
from nearsight.study.report.tidy import tidy_table

AWKWARD = r"[a] 5% & $x_1^2$ #{~} \input{b} <|> ÷ é"


@pytest.fixture
def page(tmp_path):
    return open_chapter("09_test", "demo", "", tmp_path, 3, ks="10,5", long_bits=0).page


def test_a_tidy_table_has_exact_numbers_and_the_settings(page, tmp_path, rng):
    scores, gains = rng.random(30), rng.normal(size=30)
    row = {"CIDEr": scores.mean(), "BLEU": 0.25, "95% interval": interval_text(scores)}
    rows = [
        {"method": "=SDH", "k": 5, **row, "gain (95%)": gain_text(gains)},
        {"method": "NN", "CIDEr": 0.5, "gain (95%)": ""},
    ]
    page.table("scores", pd.DataFrame(rows).astype({"k": "Int64"}), "Scores.")

    tidy = pd.read_csv(tmp_path / "tables/09_scores.tidy.csv")
    expected = pd.DataFrame(
        [
            ["'=SDH", 5, "CIDEr", scores.mean(), *mean_interval(scores), 0],
            ["'=SDH", 5, "BLEU", 0.25, np.nan, np.nan, 0],
            ["'=SDH", 5, "gain", gains.mean(), *mean_interval(gains), 0],
            ["NN", np.nan, "CIDEr", 0.5, np.nan, np.nan, 1],
        ],
        columns=["method", "k", "measure", "value", "low", "high", "row"],
    ).assign(chapter="09_test", table="scores", profile="demo", seed=3, ks="5,10", long_bits=256)
    pd.testing.assert_frame_equal(tidy, expected, rtol=1e-12)
    as_shown = pd.read_csv(tmp_path / "tables/09_scores.csv")
    assert as_shown["95% interval"][0] == "{:.3f}–{:.3f}".format(*mean_interval(scores))


def test_the_interval_of_caption_scores_is_ciders():
    scorer = CaptionScorer([["a dog runs"], ["a cat sleeps"], ["two men talk"]])
    seeds = [["a dog runs", "a cat", "men"], ["a dog", "a bird", "two men talk"]]
    outcome = Outcome(scorer.score_many(seeds), seeds[0])
    tidy = tidy_table(pd.DataFrame([outcome.row()]), {})
    assert tidy.dropna(subset="low").measure.tolist() == ["CIDEr"]


def test_an_interval_goes_to_the_right_one_of_equal_columns():
    interval = interval_text([0.0, 1.0])
    row = {"MAP of BM25": 0.5, "MAP": 0.5, "95% interval": interval}
    named = {"MAP": 0.5, "MAP of the top 50": 0.5, "95% interval of MAP": interval}
    for cells in (row, named):
        assert tidy_table(pd.DataFrame([cells]), {}).dropna().measure.tolist() == ["MAP"]


def test_labels_are_never_lost():
    table = pd.DataFrame({"measure": ["a"], "encoder": ["b"], "depth": [4], "n": [2]}, index=[7])
    (row,) = tidy_table(table, {"encoder": "c"}, keys=["depth"]).dropna(axis=1).to_dict("records")
    labels = {"measure_label": "a", "encoder": "b", "depth": 4, "run_encoder": "c"}
    assert row == labels | {"measure": "n", "value": 2, "row": 0}


def test_claims_are_tidy_too(page, tmp_path):
    page.conclude("", [judge("Better", "made up", "a ÷ b", [2, 4], [1, 2], above=1)])
    tidy = pd.read_csv(tmp_path / "tables/09_claims.tidy.csv")
    assert tidy.loc[0, ["measure", "value", "low", "high"]].tolist() == ["a ÷ b", 2, 2, 2]
    row = r"Better & made up & a $\div$ b & 2.000 (2.000 to 2.000) & \textgreater{} 1 & holds \\"
    assert row in (tmp_path / "tables/09_claims.tex").read_text().splitlines()


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("5% & $x_1$ #2", r"5\% \& \$x\_1\$ \#2"),
        (r"\input{a}", r"\textbackslash{}input\{a\}"),
        ("[a]\n\n^^5c", r"{[}a{]} \textasciicircum{}\textasciicircum{}5c"),
        ("SDH-256: -0.1 (-0.2–0.3)", "SDH-256: $-$0.1 ($-$0.2--0.3)"),
    ],
)
def test_text_stays_text_in_latex(text, latex):
    assert latex_text(text) == latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_compiles(packages, page, tmp_path):
    page.table("a_b", pd.DataFrame({AWKWARD: ["*", AWKWARD], "n": [-1.0, None]}), AWKWARD)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}"
        r"\begin{document}\input{tables/09_a_b}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")


def test_a_figure_is_also_a_pdf_and_is_drawn_only_once_more(page, tmp_path):
    figure, ((axes,),) = style.panels(1, 1)
    axes.barh(["SDH"], [1])
    draws = []
    figure.canvas.mpl_connect("draw_event", draws.append)
    page.figure("plot", figure, "A plot.")
    pdf = (tmp_path / "figures/09_plot.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf and b"/Subtype /Image" not in pdf
    assert len(draws) == 3  # the layout, the PNG and the PDF
    assert figure.get_constrained_layout()
