"""Splits lines into cells, and mends quotes, so that a stray one cannot swallow the rows below it."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

_SEPARATORS = (b"\t", b";", b",", b"|")
_QUOTED = rb'"(?:[^"]|"")*+"'
_MOST_LINES_IN_A_CELL = 50
_HEAD_LINES = 60


class LineStream:
    """Lines as a file for pandas, a few at a time, which spares a copy of them all."""

    def __init__(self, lines: list[bytes]) -> None:
        self._lines, self._longest = iter(lines), max(map(len, lines)) + 1

    def __iter__(self) -> Iterator[bytes]:
        return self._lines

    def read(self, size: int) -> bytes:
        return b"\n".join([*islice(self._lines, size // self._longest + 1), b""])


def split_cells(line: bytes, separator: bytes) -> list[str]:
    if b'"' not in line:
        return list(map(str.strip, line.decode().split(separator.decode())))
    texts = (cell.decode().strip() for cell in _cell(separator).findall(line))
    return [text[1:-1].replace('""', '"').strip() if text[:1] == text[1:][-1:] == '"' else text for text in texts]


def count_cells(line: bytes, separator: bytes) -> int:
    quoted, rest = _split_after_quotes(line, separator)
    return rest.count(separator) + (len(_cell(separator).findall(quoted)) if quoted else 1)


def all_have_width(lines: list[bytes], separator: bytes, width: int) -> bool:
    """A quick count, by batches of lines. A separator within quotes makes it fail."""
    batches = [lines[:1], *(lines[start : start + _HEAD_LINES] for start in range(1, len(lines), _HEAD_LINES))]
    counts = (np.count_nonzero(np.frombuffer(b"".join(batch), np.uint8) == separator[0]) for batch in batches)
    return all(count == len(batch) * (width - 1) for count, batch in zip(counts, batches, strict=True))


def usual_width(widths: list[int]) -> int:
    return max(widths, key=lambda width: (widths.count(width), width), default=0)


def find_separator(lines: list[bytes]) -> bytes | None:
    """The one that splits most lines alike: a first column's commas or a title's do not count."""

    lines = [line for line in lines if line.count(b'"') % 2 == 0] or lines  # not the halves of a broken row

    def regularity(separator: bytes) -> int:
        widths = [count_cells(line, separator) for line in lines]
        if separator == b"\t" and min(widths, default=0) > 1:  # text seldom holds a tab, even where rows are ragged
            return len(widths)
        width = usual_width([width for width in widths if width > 1])
        return widths.count(width)

    best = max(_SEPARATORS, key=regularity)
    return best if 2 * sum(best in line for line in lines) >= len(lines) or regularity(best) > 1 else None


def spaces_to_tabs(line: bytes) -> bytes:
    """For R's `write.table`, and columns lined up by eye."""
    return b"\t".join(re.findall(_QUOTED + rb"|\S+", line))


def mend_quotes(lines: list[bytes], separator: bytes) -> Iterator[bytes]:
    """One line a row. An open quote holds a line break only if the lines up to its close make exactly one row."""
    width = usual_width([count_cells(line, separator) for line in lines[:_HEAD_LINES] if line.count(b'"') % 2 == 0])
    place = 0
    while place < len(lines):
        line, taken = lines[place], 1
        if b'"' in line and _without_strays(line, separator) != line:
            line, taken = _close_quote(lines[place : place + _MOST_LINES_IN_A_CELL], separator, width)
        place += taken
        yield line


def _close_quote(lines: list[bytes], separator: bytes, width: int) -> tuple[bytes, int]:
    for count in range(2, len(lines) + 1):
        if sum(line.count(separator) >= width - 1 for line in lines[:count]) > 1:  # those are rows of their own
            break
        joined = b" ".join(lines[:count])
        if _without_strays(joined, separator) == joined and count_cells(joined, separator) == width:
            return joined, count
    return _without_strays(lines[0], separator), 1


def _without_strays(line: bytes, separator: bytes) -> bytes:
    """Drops each quote that opens a cell but does not close it."""
    quoted, rest = _split_after_quotes(line, separator)
    cells = _cell(separator).findall(quoted)
    mended = (cell if re.fullmatch(_QUOTED, cell.strip()) else re.sub(b'^ *"[ "]*', b"", cell) for cell in cells)
    return separator.join(mended) + rest


def _split_after_quotes(line: bytes, separator: bytes) -> tuple[bytes, bytes]:
    """Usually only the ids are quoted, and the numbers after them need no closer look."""
    if (last := line.rfind(b'"')) < 0:
        return b"", line
    end = line.find(separator, last)
    return (line, b"") if end < 0 else (line[:end], line[end:])


@cache
def _cell(separator: bytes) -> re.Pattern[bytes]:
    mark = re.escape(separator)
    return re.compile(rb"(?:^|(?<=%b))(?: *%b *(?=%b|$)|[^%b]*)(?=%b|$)" % (mark, _QUOTED, mark, mark, mark))
