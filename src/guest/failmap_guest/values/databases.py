"""Finds the rows that a call wrote to an SQLite database, by reading its tables before and after."""

from __future__ import annotations

import sys

from ..trace.contents import name_of, package_of
from .files import is_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Tables = dict[str, list[tuple[object, ...]]]

# Code that uses one of these names may be told of our queries.
CALLBACK_NAMES = {"set_trace_callback", "set_authorizer", "set_progress_handler"}
# Every text is fetched as a blob, and every column as an expression, so that no factory or converter runs.
COLUMNS = """
    SELECT CAST(tables.name AS BLOB), CAST(columns.name AS BLOB)
    FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.type = 'table' AND tables.name NOT LIKE 'sqlite%' AND NOT EXISTS (
        SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage = 0 AND instr(tables.name, name) = 1)
"""
CELL = (
    "CASE typeof({0}) WHEN 'text' THEN CAST('t' || {0} AS BLOB) WHEN 'blob' THEN CAST('b' || {0} AS BLOB) "
    "ELSE {0} END AS c"
)
MAX_ROWS = 5000


def connection_of(value: Any) -> object:
    """None unless it is a connection or a cursor."""
    # The second is PyPy's.
    if package_of(type(value)) not in ("sqlite3", "_sqlite3"):
        return None
    name = name_of(type(value))
    return value if name == "Connection" else value.connection if name == "Cursor" else None


def quoted(name: bytes) -> str:
    return '"' + name.decode().replace('"', '""') + '"'


def decoded(cell: object) -> object:
    if type(cell) is not bytes:
        return cell
    return cell[1:].decode("utf-8", "replace") if cell[:1] == b"t" else cell[1:]


def read_tables(connection: object) -> Tables | None:
    """None if the database is closed, locked, another thread's or too large."""
    sqlite = sys.modules["_sqlite3"]
    try:
        cursor = sqlite.Cursor(connection)
        try:
            columns: dict[bytes, list[str]] = {}
            for table, column in cursor.execute(COLUMNS).fetchall():
                columns.setdefault(table, []).append(CELL.format(quoted(column)))
            tables, rows_left = {}, MAX_ROWS
            for table, cells in columns.items():
                query = f"SELECT {', '.join(cells)} FROM main.{quoted(table)} LIMIT {MAX_ROWS + 1}"
                rows = tables[table.decode()] = cursor.execute(query).fetchall()
                rows_left -= len(rows)
                if rows_left < 0:
                    return None
            return tables
        finally:
            cursor.close()
    except (sqlite.Error, UnicodeDecodeError):
        return None


def without(rows: list[tuple[object, ...]], others: list[tuple[object, ...]]) -> list[tuple[object, ...]]:
    counts: dict[tuple[object, ...], int] = {}
    for row in others:
        counts[row] = counts.get(row, 0) + 1
    kept = []
    for row in rows:
        counts[row] = counts.get(row, 0) - 1
        if counts[row] < 0:
            kept.append(tuple(map(decoded, row)))
    return kept


class Database:
    """`source` is a connection that a call was given, or the path of a file that it connects to."""

    def __init__(self, source: Any) -> None:
        self.source, self.count = source, self.count_changes(source)
        # To read in a transaction that has done nothing yet is to take a lock that it would not have.
        is_untouched = self.count == 0 and source.in_transaction
        self.before = {} if is_untouched else self.read()
        # In parts of values.
        self.cost = 10 + sum(5 + len(rows) for rows in (self.before or {}).values())

    @staticmethod
    def count_changes(source: Any) -> int | None:
        try:
            return None if type(source) is str else int(source.total_changes)
        except sys.modules["_sqlite3"].Error:
            return None

    def read(self) -> Tables | None:
        path = self.source
        if type(path) is not str:
            return read_tables(path)
        if not is_file(path):
            return {}
        # The file is read without a lock, so it must hold all that was committed, and nothing else.
        if is_file(path + "-wal") or is_file(path + "-journal"):
            return None
        escaped = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
        connection = sys.modules["_sqlite3"].Connection(f"file:{escaped}?immutable=1", uri=True)
        try:
            return read_tables(connection)
        finally:
            connection.close()

    def changes(self) -> list[tuple[str, object, object]] | None:
        """For each table that changed, a label, the rows that are gone and the new ones. None if they are unknown."""
        if self.count is not None and self.count == self.count_changes(self.source):
            return []
        before, after = self.before, self.read()
        if before is None or after is None:
            return None
        tables = [(name, before.get(name, []), after.get(name, [])) for name in sorted({*before, *after})]
        return [(f"table {name!r}", without(old, new), without(new, old)) for name, old, new in tables if old != new]
