"""Figures for methods that cannot run here, quoted and kept apart from the measured ones."""

from benchmarks.page.text import extent, join, load, prose, shared, table
from cellfill.boards.runs import BOARD_MECHANISMS
from cellfill.boards.summary import number

# Under MCAR, MAR and MNAR, then the mean as published.
GEMINI = (0.150, 0.216, 0.308, 0.228)
PAPER_MAE = (0.1967, 0.2175, 0.2033, 0.2058)
# The method, its NRMSE, MICE's NRMSE on the same board, and the board.
QUOTED = [
    ("The paper's chain", 0.3097, 0.3363, "real, all mechanisms"),
    ("The paper's chain", 0.1564, 0.3983, "synthetic, all mechanisms"),
    ("LimiX-16M", 0.2258, 0.3983, "synthetic, all mechanisms"),
    ("SAEI", 0.3987, None, "real, MCAR"),
    ("pMIVAE", 0.4077, None, "real, MCAR"),
    ("ReMasker", 0.4220, None, "real, MCAR"),
    ("TabImpute", 0.4828, None, "real, MCAR"),
    ("TabPFN, column by column", 0.8472, None, "real, MCAR"),
]


def section() -> str:
    real, synthetic = (shared(load(board), ["cellfill", "mice"]) for board in ("real", "synthetic"))
    ours = {
        metric: [real.filter(method="cellfill", mechanism=name)[metric].mean() for name in BOARD_MECHANISMS]
        + [real.filter(method="cellfill")[metric].mean()]
        for metric in ("nrmse", "mae")
    }
    lines = {
        "Gemini, published as MAE": GEMINI,
        "The paper's chain, published MAE": PAPER_MAE,
        "cellfill, measured NRMSE": ours["nrmse"],
        "cellfill, measured MAE": ours["mae"],
    }
    behind = {
        metric: [name for name, a, b in zip(BOARD_MECHANISMS, errors, GEMINI, strict=False) if a >= b] or ["none"]
        for metric, errors in ours.items()
    }
    ratios = [
        r.filter(method="cellfill")["nrmse"].mean() / r.filter(method="mice")["nrmse"].mean() for r in (real, synthetic)
    ]
    return join(
        prose("""Published figures are quoted from Ö. C. Kelahmet, *An In-Context Imputation Head for Tabular Data*
            (draft of 4 November 2026; "the paper"), which takes Gemini's from Mangussi et al. They come from other
            masks, so they do not pair with ours. Gemini's are labelled MAE but are probably NRMSE: that study's
            scripts compute NRMSE and file it under MAE. Both of our metrics stand beside them."""),
        table(
            [["Real board", *BOARD_MECHANISMS, "Mean"]]
            + [[name, *map(number, errors)] for name, errors in lines.items()]
        ),
        prose(f"""Mechanisms where cellfill ({extent(real)}) is behind Gemini: {", ".join(behind["nrmse"])} if those
            figures are NRMSE; {", ".join(behind["mae"])} if they are MAE."""),
        table(
            [["Published, not measured here", "Board", "NRMSE", "Ratio to the paper's MICE"]]
            + [
                [name, board, f"{error:.4f}", number(mice and error / mice, ".2f")]
                for name, error, mice, board in QUOTED
            ]
        ),
        prose(f"""cellfill's measured ratio to MICE is {ratios[0]:.2f} on the real board and {ratios[1]:.2f} on the
            synthetic one. Compare ratios with care: the paper could not reproduce the study's synthetic MICE
            figures, and its MCAR figures for the other methods come from an earlier state of its harness."""),
    )
