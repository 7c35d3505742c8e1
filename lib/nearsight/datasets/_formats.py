"""Open a table with the reader for its file format."""

from pathlib import Path

from nearsight.datasets._delimited import open_delimited
from nearsight.datasets._excel import open_excel
from nearsight.datasets._json_tables import open_json, open_json_lines
from nearsight.datasets._parquet import open_parquet
from nearsight.datasets._rows import HeaderTest, Table, check_size
from nearsight.datasets.text_files import reading


def open_table(file: Path, is_header: HeaderTest) -> Table:
    """Choose the format by the suffix. A file with any other suffix is delimited text."""
    with reading(file):
        n_bytes = file.stat().st_size
        # The next two formats are compressed, so their readers measure the contents instead.
        if (suffix := file.suffix.lower()) == ".parquet":
            return open_parquet(file)
        if suffix in (".xlsx", ".xlsm"):
            return open_excel(file, is_header)
        check_size(file, n_bytes)
        if suffix == ".json":
            return open_json(file)
        if suffix in (".jsonl", ".ndjson"):
            return open_json_lines(file)
        return open_delimited(file, is_header)
