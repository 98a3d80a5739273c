"""Write docs/benchmarks.md from the run files. Each figure and each verdict on the page is computed from them."""

from importlib import import_module
from pathlib import Path

from benchmarks.page import ablation, audit, boards, development, downstream, published
from benchmarks.page.text import DOCS, Unmeasured, join
from benchmarks.plan import OURS

SECTIONS = {
    "Real board": lambda: boards.section("real"),
    "Synthetic board": lambda: boards.section("synthetic"),
    "Published figures": published.section,
    "Ablation": ablation.section,
    "Development board": development.section,
    "Prediction after filling": downstream.after_filling,
    "Pre-training with holes": downstream.pretraining,
    "Contamination audit": audit.section,
}

INTRODUCTION = """\
# Benchmarks

`python -m benchmarks.page` writes this page from the run files under `benchmarks/`. After a change of weights,
`python -m benchmarks.run BOARDS` measures cellfill again and rewrites it. [Boards](boards.md) gives the tables,
the protocol, the rivals' settings and the other commands.

- `cellfill` is the default recipe with `fill="mean"`, and is not told the mechanism.
- Errors are NRMSE unless marked; lower is better. A failed run counts, with the column mean's error.
- Differences are paired by run. The table is the unit of the 95% bootstrap intervals and the Wilcoxon tests, which
  are not corrected for multiple comparisons.
- Seconds are for one run on one thread. They are processor time, so that other load on the machine matters little,
  except in rows adopted from the boards' own scorer, which gives elapsed time on a busy machine."""


def page() -> str:
    parts = [INTRODUCTION]
    if (OURS / "weights.sha256").exists():
        digest, machine = ((OURS / name).read_text().strip() for name in ("weights.sha256", "machine.txt"))
        parts[0] += f"\n- Measured on {machine}, with the weights whose SHA-256 starts `{digest[:12]}`."
    for title, section in SECTIONS.items():
        try:
            parts += [f"## {title}", section()]
        except Unmeasured as absent:
            parts += [f"## {title}", f"Not measured: the run files have no rows for {absent}."]
    # A folder of benchmarks/ adds its own section through a section.py.
    for path in sorted(Path(__file__).parents[1].glob("*/section.py"), reverse=True):
        parts.append(import_module(f"benchmarks.{path.parent.name}.section").section())
    return join(*parts) + "\n"


def write() -> None:
    (DOCS / "benchmarks.md").write_text(page(), encoding="utf-8")
    boards.plot()
