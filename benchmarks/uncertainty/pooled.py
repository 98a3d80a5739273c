"""Do pooled intervals cover the true coefficients?"""

import itertools
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cellfill
from benchmarks.plan import RIVALS
from benchmarks.uncertainty.record import append, finished
from benchmarks.uncertainty.scenarios import EFFECTS, MECHANISMS, ROWS, Study

M = 10
OUT = RIVALS / "pooled.csv"  # draws that assume MAR use neither the network nor the recipe
_NO_POINT_FILLS = cellfill.Recipe(candidates=("mean",), hidden_sets=0)
_MICE = """
files <- commandArgs(TRUE); set.seed({seed})
tables <- array(readBin(files[1], "double", file.size(files[1]) / 8), c({rows}, 4, {count}))
drawn <- apply(replace(tables, is.nan(tables), NA), 3, function(x) {{
    as.matrix(mice::complete(mice::mice(as.data.frame(x), m = {m}, printFlag = FALSE), "stacked"))
}})
writeBin(as.vector(drawn), files[2])
"""

Drawn = Iterator[list[pd.DataFrame]]


def with_cellfill(studies: list[Study], declared: bool = True) -> Drawn:
    for study in studies:
        table, columns = study.tables()[1], study.columns if declared else {"patient": cellfill.Column(kind="id")}
        imputer = cellfill.Imputer(recipe=_NO_POINT_FILLS, columns=columns, target="y", random_state=study.number)
        yield imputer.fit(table).sample(table, M)


def with_mice(studies: list[Study]) -> Drawn:
    """R's mice at its defaults. The product is computed after the draws, as passive imputation would."""
    with TemporaryDirectory() as folder:
        given, drawn = Path(folder, "given"), Path(folder, "drawn")
        np.array([study.tables()[1][list("abcy")].T for study in studies]).tofile(given)
        script = _MICE.format(seed=studies[0].number, rows=ROWS, count=len(studies), m=M)
        subprocess.run(["Rscript", "-e", script, given, drawn], check=True)
        for each in np.fromfile(drawn).reshape(len(studies), 4, M, ROWS).transpose(0, 2, 3, 1):
            yield [pd.DataFrame(table, columns=list("abcy")) for table in each]


def with_miceforest(studies: list[Study]) -> Drawn:
    from miceforest import ImputationKernel

    for study in studies:
        kernel = ImputationKernel(study.tables()[1][list("abcy")], num_datasets=M, random_state=study.number)
        kernel.mice(3, num_threads=1)
        yield [kernel.complete_data(k) for k in range(M)]


INDEPENDENT = ("linear", "interaction", "logistic")
METHODS: dict[str, tuple[Callable[[list[Study]], Drawn], tuple[str, ...]]] = {
    "cellfill": (with_cellfill, tuple(EFFECTS)),
    "cellfill-ungrouped": (lambda studies: with_cellfill(studies, declared=False), ("clustered",)),
    "mice": (with_mice, INDEPENDENT),
    "miceforest": (with_miceforest, INDEPENDENT),
}


def measure(method: str, count: int, models: list[str]) -> None:
    """The first `count` data sets of each model that suits the method, or of those named."""
    (draw, suited), done = METHODS[method], finished(OUT, "method", "model", "mechanism", "number")
    block = 50 if method == "mice" else 5  # R is slow to start
    for start, model, mechanism in itertools.product(range(0, count, block), models or suited, MECHANISMS):
        numbers = range(start, min(start + block, count))
        studies = [Study(model, mechanism, k) for k in numbers if (method, model, mechanism, k) not in done]
        rows = []
        for study, tables in zip(studies, draw(studies) if studies else (), strict=True):
            pooled = cellfill.pool(*zip(*map(study.analyse, tables), strict=True), df=study.df)
            for (term, truth), row in zip(EFFECTS[model].items(), pooled.itertuples(), strict=True):
                found = {"error": row.estimate - truth, "std_error": row.std_error, "margin": row.high - row.estimate}
                rows.append({"method": method, **vars(study), "term": term, **found})
        append(OUT, rows)
