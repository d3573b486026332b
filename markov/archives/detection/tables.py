"""Detect the delimiter and header of delimited text, and read its rows."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from markov.archives.detection import fields
from markov.archives.input import limits
from markov.archives.input.document import Document

if TYPE_CHECKING:
    from _csv import Reader

_MAX_TITLE_ROWS = 20
_SAMPLE_ROWS = 200
_THOUSANDS = re.compile(r"\d,\d{3}\b")


@dataclass(frozen=True, slots=True)
class Dialect:
    """How the cells of a row are delimited and quoted."""

    delimiter: str
    skip_initial_space: bool  # A space follows each delimiter.
    has_quoting: bool = True  # False if quotation marks are literal text, as in most TSV.

    def create_reader(self, lines: Iterable[str]) -> Reader:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=self.skip_initial_space,
            quoting=csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE,
            strict=self.has_quoting,
        )


@dataclass(frozen=True, slots=True)
class Table:
    """The dialect, header and first rows of a delimited file."""

    dialect: Dialect
    body_start: int  # Number of lines up to and including the header; 0 if there is no header.
    header: list[str]
    sample_rows: list[list[str]]

    @property
    def column_names(self) -> list[str]:
        """The header after `fields.normalize_name`."""
        return [fields.normalize_name(name) for name in self.header]


def detect_table(
    lines: Sequence[str], is_complete: bool, field: str | None, has_table_suffix: bool
) -> Table | None:
    """Return the table that starts in the sampled `lines`, or None if they are ordinary text.

    `is_complete` means that `lines` is the whole file. `field` is the requested text column.
    `has_table_suffix` means that the file is named .csv or .tsv, which resolves ambiguous content as a table.
    """
    requested_names = {fields.normalize_name(field)} if field else set()
    text_names = fields.TEXT_NAMES | fields.FALLBACK_TEXT_NAMES | requested_names
    nonblank_indexes = list(
        islice((index for index, line in enumerate(lines) if line.strip(' \t\n,;|"')), _MAX_TITLE_ROWS)
    )
    for line_index in nonblank_indexes:
        for delimiter in ",\t;|":
            cells = lines[line_index].split(delimiter)
            if len(cells) < 2 or text_names.isdisjoint(map(fields.normalize_name, cells)):
                continue
            table = _parse_table(lines, line_index, delimiter, is_complete)
            if (
                table
                and text_names.intersection(table.column_names)
                and _has_known_header(table, requested_names, has_table_suffix)
            ):
                return table
    # Without a known column name, only a .csv or .tsv file may have title rows above its header.
    header_indexes = nonblank_indexes if has_table_suffix else nonblank_indexes[:1]
    for line_index in header_indexes:
        for delimiter in ",\t;|":
            table = (
                _parse_table(lines, line_index, delimiter, is_complete)
                if delimiter in lines[line_index]
                else None
            )
            if table and _has_uniform_rows(table, has_table_suffix):
                if all(fields.is_column_name(cell) for cell in table.header if cell.strip()):
                    return table
                numbered = [f"column{index + 1}" for index in range(len(table.header))]
                return Table(table.dialect, 0, numbered, [table.header, *table.sample_rows])
    for line_index in header_indexes:
        if fields.normalize_name(lines[line_index]) in text_names and fields.is_column_name(
            lines[line_index].strip('"\n')
        ):
            table = _parse_table(lines, line_index, ",", is_complete)
            if table and (has_table_suffix or field or _has_quoted_cells(lines[line_index:])):
                return table
    return None


def _has_quoted_cells(lines: Sequence[str]) -> bool:
    """Return whether over 80% of the `lines` with a comma also have a quotation mark."""
    comma_lines = [line for line in lines if "," in line]
    return bool(comma_lines) and sum('"' in line for line in comma_lines) > 0.8 * len(comma_lines)


def _has_known_header(table: Table, requested_names: set[str], has_table_suffix: bool) -> bool:
    """Return whether a row with a name such as `text` is a header, rather than a line like `Hi, message`."""
    cells = [cell for cell in table.header if cell.strip()]
    if sum(map(fields.is_column_name, cells)) < 0.6 * len(cells):
        return False
    if has_table_suffix:
        return True
    known_count = len((fields.KNOWN_NAMES | requested_names).intersection(table.column_names))
    if known_count > 1 and not table.dialect.skip_initial_space:
        return _measure_width_match(table, exact=False) >= 0.5
    return (
        len(cells) > 1
        and (known_count > 1 or not table.dialect.skip_initial_space)
        and _measure_width_match(table, exact=known_count < 2) >= 0.9
    )


def _has_uniform_rows(table: Table, has_table_suffix: bool) -> bool:
    """Return whether the rows are uniform enough to be a table, although no column name is known."""
    rows = [table.header, *table.sample_rows]
    # A space after each comma, or indentation with tabs, indicates prose.
    prose_row_count = sum(
        all(cell[:1] in ("", " ") for cell in row[1:]) or sum(map(bool, row)) < 2 for row in rows
    )
    if (
        table.dialect.skip_initial_space
        or prose_row_count * 2 > len(rows)
        or len(rows) < (2 if has_table_suffix else 4)
    ):
        return False
    if not has_table_suffix and all(_THOUSANDS.search(table.dialect.delimiter.join(row)) for row in rows):
        return False
    return _measure_width_match(table, exact=True) >= 0.9


def _measure_width_match(table: Table, *, exact: bool) -> float:
    """Return the fraction of sample rows that are at least as wide as the header, and no wider if `exact`."""
    min_width = len(table.header) - (not table.header[-1])
    widths = [len(row) for row in table.sample_rows]
    match_count = sum(width >= min_width and (not exact or width <= len(table.header)) for width in widths)
    return match_count / len(widths) if widths else 1.0


def _parse_table(lines: Sequence[str], line_index: int, delimiter: str, is_complete: bool) -> Table | None:
    """Parse `lines` with the header at `line_index`, without quoting if only that gives uniform rows."""
    line = lines[line_index]
    dialect = Dialect(
        delimiter, delimiter != "\t" and 0 < line.count(delimiter) == line.count(delimiter + " ")
    )
    try:
        header = next(dialect.create_reader([line]))
    except csv.Error:
        return None
    body = lines[line_index + 1 :]
    rows, parse_error = _sample_rows(body, dialect)
    if (
        line[0] == '"'
        and body
        and body[0].startswith('"1"')
        and all(len(row) == len(header) + 1 for row in rows)
    ):
        header.insert(0, "")  # R's `write.table` gives the column of row names no header.
    table = Table(dialect, line_index + 1, header, rows)
    is_truncated = "end of data" in parse_error
    if parse_error and '"' not in line and (not is_truncated or (is_complete and delimiter == "\t")):
        dialect = replace(dialect, has_quoting=False)
        unquoted = replace(table, dialect=dialect, sample_rows=_sample_rows(body, dialect)[0])
        if _measure_width_match(unquoted, exact=False) == 1 and (
            len(header) == 1 or _measure_width_match(unquoted, exact=True) >= 0.9
        ):
            return unquoted
    return table


def _sample_rows(lines: Sequence[str], dialect: Dialect) -> tuple[list[list[str]], str]:
    """Return the first non-empty rows of `lines`, and the CSV parser's error message or ""."""
    rows: list[list[str]] = []
    try:
        for row in dialect.create_reader(lines):
            if len(rows) < _SAMPLE_ROWS and any(map(str.strip, row)):
                rows.append(row)
    except csv.Error as error:
        return rows, str(error)
    return rows, ""


def iter_rows(document: Document, table: Table, text_index: int) -> Iterator[list[str]]:
    """Yield the rows of `table`, padded to the header's width, except blank rows and repeated headers.

    Extra cells are joined to the text column if `text_index` is the last. Otherwise they raise
    `ArchiveError`.
    """
    header, width = table.header, len(table.header)
    if width > limits.MAX_COLUMNS:
        raise document.build_error(f"has over {limits.MAX_COLUMNS:,} columns. Keep the text and the author.")
    text_header = header[text_index]
    reader = table.dialect.create_reader(islice(document.iter_lines(), table.body_start, None))
    try:
        for row in reader:
            if len(row) != width:
                if any(map(str.strip, row[width:])):
                    if text_index != width - 1:
                        raise document.build_error(
                            f"has more cells than columns on line {table.body_start + reader.line_num}. "
                            "Put quotation marks around text that contains the separator."
                        )
                    # The text is the last column, so extra cells come from its unquoted delimiters.
                    separator = table.dialect.delimiter + " " * table.dialect.skip_initial_space
                    row[text_index] = separator.join(row[text_index:])
                row = (row + [""] * width)[:width]
            cell = row[text_index]
            if cell.strip():
                if cell != text_header or row[1:] != header[1:]:
                    yield row
            elif any(map(str.strip, row)):
                yield row
    except csv.Error as error:
        if "field limit" in str(error):
            raise document.build_error(limits.POST_TOO_LONG) from None
        raise document.build_error(
            f"is truncated or has an unmatched quotation mark by line {table.body_start + reader.line_num}. "
            "Correct it, or export it again."
        ) from None


def iter_records(document: Document, table: Table, text_name: str) -> Iterator[dict[str, Any]]:
    """Yield each row as a dict keyed by normalized column name. `text_name` is the text column's key."""
    names = table.column_names
    for row in iter_rows(document, table, names.index(text_name)):
        yield dict(zip(names, row, strict=True))


def find_text_and_author(document: Document, table: Table, field: str | None) -> tuple[int, int | None]:
    """Return the indexes of the text column and of the author column, which may be None."""
    header = table.header
    columns = {
        name: [row[index] for row in table.sample_rows if index < len(row)]
        for index, name in enumerate(header[: limits.MAX_COLUMNS])
        if name.strip()
    }
    if not table.body_start and field is None:
        raise fields.build_field_error(
            document, "has no header row to name the column with the text", columns
        )
    text = fields.find_text_column(document, columns, field)
    author = fields.find_author_column(list(columns), text)
    return header.index(text), None if author is None else header.index(author)
