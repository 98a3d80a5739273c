"""Parquet. A copy has the same schema and metadata."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cellfill.files.layout import column_names
from cellfill.files.reading import FileError
from cellfill.files.source import Block, Fill, Write


class Parquet:
    format = "parquet"
    mark: str | None = "."
    stored: Set[str] = frozenset()

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._schema, metadata = pq.read_schema(path), pq.read_metadata(path)
        except pa.ArrowInvalid as error:
            raise FileError(f"The Parquet file is damaged: {error}") from None
        if wide := [field.name for field in self._schema if pa.types.is_decimal256(field.type)]:
            raise FileError(f"Column {wide[0]!r} has 256-bit decimals. Cast it to 128-bit decimals or floats first.")
        self.names = column_names(self._schema.names)
        sizes = (metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        self.row_bytes = sum(sizes) // max(metadata.num_rows, 1)
        self.notes: list[str] = []

    def blocks(self, rows: int) -> Iterator[Block]:
        start = 1
        with pq.ParquetFile(self._path, buffer_size=1 << 16, pre_buffer=False) as file:  # never a whole row group
            for batch in file.iter_batches(rows, use_threads=False):
                cells = pl.DataFrame(batch.rename_columns(self.names))
                yield Block(start, cells.with_columns(pl.col(pl.String).fill_null("")), batch)
                start += len(batch)

    @contextmanager
    def rewrite(self, path: Path) -> Iterator[Write]:
        with pq.ParquetWriter(path, self._schema) as writer:

            def write(block: Block, fills: dict[str, Fill]) -> None:
                columns = zip(self.names, block.raw.columns, strict=True)
                filled = [_filled(old, fills[name]) if name in fills else old for name, old in columns]
                writer.write_batch(pa.record_batch(filled, schema=self._schema))

            yield write


def _filled(old: pa.Array, fill: Fill) -> pa.Array:
    if isinstance(old.type, pa.BaseExtensionType):  # such as pandas' periods
        return old.type.wrap_array(_filled(old.storage, fill))
    if pa.types.is_string_view(old.type):  # Arrow cannot coalesce these
        return _filled(old.cast(pa.large_string()), fill).cast(old.type)
    fills = fill.spread(fill.spelled, len(old))
    new = fills.to_arrow()
    if not pa.types.is_dictionary(old.type):
        return pc.coalesce(new.cast(old.type), old)
    new = fills.cast(pl.String).to_arrow().cast(old.type.value_type)
    labels = pa.concat_arrays([old.dictionary, new.drop_null()]).unique()  # the old order, which may be a ranking
    codes = pc.coalesce(pc.index_in(new, labels).cast(old.type.index_type), old.indices)
    return pa.DictionaryArray.from_arrays(codes, labels, ordered=old.type.ordered)
