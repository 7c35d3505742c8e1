"""Read a Parquet file as a table."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError
from nearsight.datasets._rows import NumberedRows, Table, check_size, column_name

# Arrow's usual allocator reserves 1 GB of address space, which counts against `ulimit -v`.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

ROWS_PER_BATCH = 256  # It is small because a few stored bytes can stand for many long values.


def open_parquet(file: Path) -> Table:
    with _parquet_file(file) as parquet:
        check_size(file, n_rows=parquet.metadata.num_rows)
        stored_names = {column_name(name): name for name in parquet.schema_arrow.names}
        if len(stored_names) < len(parquet.schema_arrow.names):
            raise NearsightError(f"{file} has two columns with the same name.")

    def rows(needed: Collection[str]) -> NumberedRows:
        names = [stored_names[column] for column in stored_names if column in needed]
        with _parquet_file(file) as parquet:
            _check_columns(file, parquet.metadata, names)
            batches = parquet.iter_batches(ROWS_PER_BATCH, columns=names, use_threads=False)
            entries = (entry for batch in batches for entry in batch.to_pylist())
            for number, entry in enumerate(entries, start=1):
                row = {column_name(name): _cell(value) for name, value in entry.items()}
                if any(value not in (None, "") for value in row.values()):
                    yield number, row

    return Table(list(stored_names), rows, "row")


@contextmanager
def _parquet_file(file: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with file.open("rb") as stream:
            yield pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise NearsightError(f"{file} cannot be read as Parquet: {cause}.") from error


def _check_columns(file: Path, metadata: Any, names: list[str]) -> None:
    """Measure only the columns that will be read. Others may be large, such as embeddings."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [
        chunk
        for group in groups
        for chunk in map(group.column, range(group.num_columns))
        if any(f"{chunk.path_in_schema}.".startswith(f"{name}.") for name in names)
    ]
    check_size(
        file,
        n_bytes=sum(chunk.total_uncompressed_size for chunk in chunks),
        n_values=sum(chunk.num_values for chunk in chunks if "." in chunk.path_in_schema),  # lists
    )


def _cell(value: Any) -> Any:
    """pandas stores a column of whole numbers as floats if it has an empty cell, which is NaN."""
    if isinstance(value, float):
        return None if value != value else int(value) if value.is_integer() else value
    return value
