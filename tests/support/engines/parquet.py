import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.engines import Database

TYPES = {
    "integer": pa.int64(),
    "decimal": pa.decimal128(38, 9),
    "float": pa.float64(),
    "text": pa.string(),
    "long_text": pa.large_string(),
    "bytes": pa.binary(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}


def arrow_table(columns, rows):
    arrays = {
        name: pa.array([row[at] for row in rows], TYPES[kind])
        for at, (name, kind) in enumerate(columns.items())
    }
    return pa.table(arrays)


class Parquet(Database):
    """Holds one table, whatever its name."""

    has_sql = False

    def __init__(self, servers, folder):
        super().__init__(servers, folder)
        self.path = folder / "t.parquet"
        self.endpoint = str(self.path)

    def create(self, table, columns, rows, key=()):
        pq.write_table(arrow_table(columns, rows), self.path, row_group_size=1100)


class ParquetFolder(Parquet):
    """As Hive writes it: INT96, and no extensions."""

    def create(self, table, columns, rows, key=()):
        self.path.mkdir(exist_ok=True)
        for part in range(3):
            pq.write_table(
                arrow_table(columns, rows[part::3]),
                self.path / f"00000{part}_0",
                use_deprecated_int96_timestamps=True,
                store_schema=False,
            )


ENGINES = {"parquet": Parquet, "parquet-folder": ParquetFolder}
