"""Whether the boards' content is in the data that the model was made with."""

import polars as pl

from benchmarks.page.text import Unmeasured, join, prose, table
from benchmarks.plan import RIVALS

SOURCES = {"prior": "Samples from the pre-training prior, in the boards' shapes", "development": "Development tables"}
ALARM = (pl.col("shared_rows") >= 0.25) | (pl.col("shared_columns") >= 2)


def section() -> str:
    if not (RIVALS / "audit.csv").exists():
        raise Unmeasured("the audit")
    rows = pl.read_csv(RIVALS / "audit.csv")
    controls = rows.filter(source="control")
    groups = {title: rows.filter(source=source) for source, title in SOURCES.items()}
    groups |= {f"Control: {name}": controls.filter(table=name) for name in controls["table"]}
    grid = [["Compared with every board table", "Tables", "Most rows shared", "Most columns shared", "Flagged"]] + [
        [
            title,
            str(len(group)),
            f"{group['shared_rows'].max():.1%}",
            str(group["shared_columns"].max()),
            str(len(group.filter(ALARM))),
        ]
        for title, group in groups.items()
    ]
    flagged = rows.filter(ALARM, pl.col("source") != "control").select("table", "closest").rows()
    return join(
        prose("""The shipped network is pre-trained on the synthetic prior alone. Two tests compare content, whatever
            the names and the order of rows and columns. A row is shared if a row of the other table has at least four
            of its values and three quarters of them, not counting the codes 0 to 10. A column is shared if its sorted
            values match in any units. A table is flagged at a quarter of the rows or two columns. The controls are
            known copies of board tables, whole or in part. A subset that was also rescaled escapes both tests."""),
        table(grid),
        prose(f"Flagged, other than controls: {'; '.join(map(' near '.join, flagged)) or 'none'}."),
    )
