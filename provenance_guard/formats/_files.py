"""Reads rows from JSON, JSON Lines and CSV files as people save them, in bounded memory."""

import csv
import io
import json
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import ijson

from .._base.errors import InputError

Rows = Iterator[tuple[int, dict[str, Any]]]
Columns = Mapping[str, Sequence[str]]

_CHUNK = 1 << 16
_LARGEST_ROW = 1 << 28
_LINES_ABOVE_HEADER = 20
# A spreadsheet that expects another separator starts a cell at each of those too.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]{,20}[=+@-])|^(?=[\t\r])')
_PADDING = " \t\r\n\xa0\ufeff\x1a"


def read_rows(
    path: str | os.PathLike[str], columns: Columns | None = None, required: Collection[str] = ()
) -> Rows:
    """Each row of a file ("-" is standard input) with its line number.

    Keys are made lower case, and null or empty values are left out. `columns` maps a name to the other
    names that it may go by. With `required`, the columns that tell its header ("a|b" is either), the
    file may also be CSV.
    """
    names = {_plain(alias): name for name, aliases in (columns or {}).items() for alias in (name, *aliases)}
    with _opened(path) as file:
        start = file.read(_CHUNK).lstrip("\ufeff")
        listed = bool(re.match(r"\s*\[\s*[{\[\]]", start))
        # A list may be one endless line, so it is read in pieces.
        size = _CHUNK if listed else _LARGEST_ROW
        start += file.readline(size)
        lines = chain(io.StringIO(start), iter(lambda: file.readline(size), ""))
        if not listed and _is_a_row(start.lstrip(_PADDING).partition("\n")[0]):
            rows = _json_lines(path, lines)
        elif listed or not required or start.lstrip(_PADDING).startswith("{"):
            rows = _json_document(path, lines, listed=start.lstrip(_PADDING).startswith("["))
        else:
            rows = _csv_rows(path, lines, names, required)
        for line, row in rows:
            if not isinstance(row, dict):
                raise InputError(f"{path}, line {line}: expected a JSON object.")
            yield line, renamed(row, columns or {})


def read_text(path: str | os.PathLike[str]) -> str:
    """Without a BOM, and with plain line breaks."""
    with _opened(path) as file:
        return file.read()


def write_csv(path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """With a BOM, for Excel, and with text that a spreadsheet would run as a formula kept as text."""
    if not Path(path).parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no such folder.")
    with Path(path).open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        dump_csv(file, columns, rows)


def dump_csv(file: IO[str], columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    for row in rows:
        writer.writerow(_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[IO[str]]:
    try:
        raw = io.BytesIO(sys.stdin.buffer.read()) if str(path) == "-" else Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with io.BufferedReader(raw) as buffered:
        try:
            yield io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4]))
        except UnicodeError:
            raise InputError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8 JSON or CSV.") from None


class _Object(dict[str, Any]):
    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key.strip().lower(), value)


def _is_a_row(line: str) -> bool:
    try:
        return not line or isinstance(json.loads(line.rstrip(_PADDING + ","), strict=False), dict)
    except (ValueError, RecursionError):
        return False


def _json_lines(path: object, lines: Iterable[str]) -> Rows:
    decoder = json.JSONDecoder(
        object_hook=lambda row: {k.strip().lower(): v for k, v in row.items()}, strict=False
    )
    for line, text in enumerate(lines, 1):
        try:
            yield from [(line, decoder.decode(row))] if (row := text.strip(_PADDING + ",")) else ()
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply, or a number too long")
            raise InputError(f"{path}, line {line}: not valid JSON ({cause}).") from None


def _json_document(path: object, lines: Iterable[str], *, listed: bool) -> Rows:
    """A list, or objects laid out over several lines. Each row comes with the line that it starts on."""
    found, line, first, at_start = ijson.sendable_list(), 0, 0, True
    parser = ijson.items_coro(found, "item" if listed else "", _Object, multiple_values=True, use_float=True)
    try:
        for text in lines:
            line, at_start = line + at_start, text.endswith("\n")
            first = first or line * ("{" in text)
            parser.send(text.replace("\x1a", " ").encode())
            yield from ((first or line, row) for row in found)
            first, found[:] = 0 if found else first, []
        parser.close()
    except ijson.JSONError as error:
        raise InputError(f"{path}, line {line}: not valid JSON ({str(error).splitlines()[0]}).") from None


def _csv_rows(
    path: object, lines: Iterator[str], names: Mapping[str, str], required: Collection[str]
) -> Rows:
    top = list(islice(lines, _LINES_ABOVE_HEADER))
    above, delimiter, header = _header(path, top, names, required)
    reader = csv.reader(
        chain(top[above + 1 :], lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    while True:
        line = above + 2 + reader.line_num
        # The limit is global, so it is raised only for the moment.
        limit = csv.field_size_limit(_LARGEST_ROW)
        try:
            cells = [cell.strip(_PADDING) for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise InputError(
                f"{path}, line {line}: a quotation mark is misplaced or not closed ({error})."
            ) from None
        finally:
            csv.field_size_limit(limit)
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more cells than columns. Quote text that has {delimiter!r}."
            )
        if any(cells) and [_plain(cell) for cell in cells[: len(header)]] != [
            _plain(name) for name in header
        ]:
            yield line, dict(zip(header, cells, strict=False))


def _header(
    path: object, top: Sequence[str], names: Mapping[str, str], required: Collection[str]
) -> tuple[int, str, list[str]]:
    """How many lines are above the header, the delimiter, and the header."""
    found = list(_possible_headers(top, names, required))
    if not found:
        raise InputError(
            f"{path} is neither JSON nor CSV with the columns {', '.join(required).replace('|', ' or ')}."
        )
    above, delimiter, header = found[0]
    for later in found[1:]:
        # One word, such as "Memory", may be a title.
        if len(header) == 1 and (len(later[2]) > 1 or not "".join(top[above + 1 : later[0]]).strip()):
            above, delimiter, header = later
    if twice := [name for name in header if _plain(name) in names and header.count(name) > 1]:
        raise InputError(f"{path}, line {above + 1}: the column {twice[0]!r} is there twice.")
    return above, delimiter, header


def _possible_headers(
    top: Sequence[str], names: Mapping[str, str], required: Collection[str]
) -> Iterator[tuple[int, str, list[str]]]:
    for above, text in enumerate(top):
        for delimiter in ",;\t|":
            line = text[:10_000].replace("\0", "")
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [cell.strip().lower() for cell in cells]
            present = {names.get(_plain(name), name) for name in header}
            if all(present.intersection(one.split("|")) for one in required):
                while not header[-1]:
                    header.pop()
                yield above, delimiter, header
                break


def renamed(row: Mapping[str, Any], columns: Columns) -> dict[str, Any]:
    """Where a row has several names for one column, the one listed first counts."""
    given = {key: value for key, value in row.items() if value not in (None, "")}
    plain = {_plain(key): value for key, value in given.items()}
    aliases_taken = {_plain(alias) for name, aliases in columns.items() for alias in (name, *aliases)}
    result = {key: value for key, value in given.items() if _plain(key) not in aliases_taken}
    for name, aliases in columns.items():
        if found := [plain[_plain(alias)] for alias in (name, *aliases) if _plain(alias) in plain]:
            result[name] = found[0]
    return result


@lru_cache(1024)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
