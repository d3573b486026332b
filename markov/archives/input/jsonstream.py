"""Stream JSON with ijson, enforcing limits on record size, nesting depth, field names and numbers."""

import json
import re
from array import array
from collections.abc import Generator, Iterator
from itertools import accumulate, islice
from typing import Any

import ijson

from markov.archives.input import limits
from markov.archives.input.document import Document

type Record = dict[str, Any]
type Event = tuple[str, str, Any]

# X wraps its JSON in a JavaScript assignment, so that a browser can load it.
ASSIGNMENT = re.compile(r"\s*(?:window\.YTD\.(\w+)\.part\d+|(Grailbird)\.data\.\w+)\s*=\s*")

_LONE_SURROGATE = re.compile(
    rb"\\u[dD](?:[89abAB]..(?!\\u[dD][c-fC-F])|(?<![^\\]\\u[dD][89abAB]..\\u[dD])[c-fC-F])"
)
_ESCAPES = re.compile(rb"(\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..)|\\u[dD][89a-fA-F]..")
_DEPTH_DELTAS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'[{]}"'))
# Python raises on converting a very long integer, and ijson's C backend crashes on that exception.
_MAX_DIGITS = 600
_LONG_NUMBER = re.compile(rb"(?<!\d)\d{%d,}" % _MAX_DIGITS)
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_NAME_END = re.compile(rb'"\s*:')
_ESCAPE_BYTES = b"\\u0123456789abcdefABCDEF"


def iter_items(document: Document, prefix: str, chunks: Generator[str] | None = None) -> Iterator[Any]:
    """Yield the values at the ijson `prefix`, such as `messages.item`. `chunks` replaces the file's text."""
    reader = _GuardedReader(document, chunks)
    return reader.track_values(ijson.items(reader, prefix, multiple_values=True))


def iter_records(document: Document, prefix: str) -> Iterator[Record]:
    """Yield the JSON objects at the ijson `prefix`, ignoring values of other types."""
    return (item for item in iter_items(document, prefix) if isinstance(item, dict))


def iter_top_level(document: Document) -> Iterator[Any]:
    """Yield the top-level values of a JSON Lines or concatenated JSON file.

    Uses the faster `json.loads` while each line is a complete value, and ijson from then on.
    """
    value_count = 0
    for block in document.iter_blocks("\n"):
        joined = _replace_lone_surrogates(",".join(filter(str.strip, block.split("\n"))).encode())
        try:
            values = json.loads(b"[%b]" % joined, parse_constant=int)  # `int` rejects NaN, as ijson does.
        except ValueError, RecursionError:
            yield from islice(iter_items(document, ""), value_count, None)
            return
        value_count += len(values)
        yield from values


def iter_events(document: Document) -> Iterator[Event]:
    """Yield the ijson `(prefix, event, value)` tuples of `document`."""
    reader = _GuardedReader(document)
    return reader.track_values(ijson.parse(reader))


def parse_partial(text: str, is_complete: bool) -> tuple[list[Any], bool]:
    """Parse `text` up to its end or first error. Return its top-level values and whether it is valid.

    The last value may be incomplete, which counts as an error only if `is_complete`.
    """
    parsed = ijson.sendable_list()
    parser = ijson.basic_parse_coro(parsed, multiple_values=True)
    is_valid = True
    try:
        parser.send(_LONG_NUMBER.sub(b"0", _replace_lone_surrogates(text.encode())))
        if is_complete:
            parser.close()
    except ijson.JSONError, ValueError, ArithmeticError:
        is_valid = False
    builder = ijson.ObjectBuilder()
    builder.event("start_array", None)
    for event in parsed:
        builder.event(*event)
    return builder.value, is_valid


def as_str(value: object) -> str:
    """Return `value` if it is a string, and otherwise an empty string."""
    return value if isinstance(value, str) else ""


def as_dict(value: object) -> Record:
    """Return `value` if it is a dict, and otherwise an empty dict."""
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    """Return `value` if it is a list, and otherwise an empty list."""
    return value if isinstance(value, list) else []


def get_first_record(value: object) -> Record:
    """Return `value[0]` if `value` is a list that starts with a dict, and otherwise an empty dict."""
    return as_dict(value[0]) if isinstance(value, list) and value else {}


def _replace_lone_surrogates(data: bytes) -> bytes:
    """Replace the escapes of unpaired surrogates, which truncated emoji produce, with that of U+FFFD."""
    return _ESCAPES.sub(lambda match: match[1] or rb"\ufffd", data) if _LONE_SURROGATE.search(data) else data


class _GuardedReader:
    """A UTF-8 file object for ijson that rejects input which would exhaust memory or crash the parser."""

    def __init__(self, document: Document, chunks: Generator[str] | None = None) -> None:
        self._document = document
        self._chunks = chunks or document.iter_text()
        self._blocks = filter(None, self._iter_blocks())
        self._record_size = 0
        self._depth = 0
        self._in_string = False
        self._tail = b""

    def track_values(self, values: Iterator[Any]) -> Iterator[Any]:
        """Yield the parser's `values`, resetting the record size after each, and translate parse errors."""
        try:
            for value in values:
                self._record_size = 0
                yield value
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            # The parser's message quotes the file's content, so it is not included.
            if "premature EOF" in str(error):
                raise self._document.build_error("is truncated JSON. Download or export it again.") from None
            raise self._document.build_error(
                "is not valid JSON. Look for NaN or a stray comma, or export it again."
            ) from None
        finally:
            # `_blocks` references `self`, so the file would otherwise stay open until a GC pass.
            self._chunks.close()

    def read(self, size: int) -> bytes:
        """Return the next validated block, whose length is independent of a non-zero `size`."""
        if not size:
            return b""
        block = next(self._blocks, b"")
        unescaped = block.replace(b"\\\\", b"").replace(b'\\"', b"") if b'\\"' in block else block
        self._check_numbers(unescaped)
        self._check_names(unescaped)
        self._check_depth(unescaped)
        return _replace_lone_surrogates(block)

    def _iter_blocks(self) -> Iterator[bytes]:
        """Yield the JSON as UTF-8 blocks that never end inside an escape sequence or a run of digits."""
        remainder = b""
        for index, chunk in enumerate(self._chunks):
            if not index and (assignment := ASSIGNMENT.match(chunk)):
                chunk = chunk[assignment.end() :]
            self._record_size += len(chunk)
            if self._record_size > limits.MAX_RECORD_LENGTH:
                raise self._document.build_error(
                    f"has a JSON record of over {limits.MAX_RECORD_LENGTH // limits.MB} MB. "
                    "Save the posts as an array of small records."
                )
            data = chunk.encode()
            if block := data.rstrip(_ESCAPE_BYTES):
                yield remainder + block
                remainder = b""
            remainder += data[len(block) :]
        yield remainder

    def _check_numbers(self, block: bytes) -> None:
        """Raise `ArchiveError` if `block` has a number of `_MAX_DIGITS` or more digits outside a string."""
        if b"0" * _MAX_DIGITS in block.translate(_DIGITS_TO_ZERO):
            unquoted_parts = block.split(b'"')[self._in_string :: 2]
            if any(map(_LONG_NUMBER.search, unquoted_parts)):
                raise self._document.build_error(f"has a number of {_MAX_DIGITS} digits or more. Correct it.")

    def _check_names(self, block: bytes) -> None:
        """Raise `ArchiveError` if `block` has a field name longer than `limits.MAX_FIELD_NAME_BYTES`."""
        # ijson copies a field name once per descendant. An oversized name always spans a whole stride.
        stride = limits.MAX_FIELD_NAME_BYTES // 2
        window = self._tail + block
        self._tail = window[-2 * limits.MAX_FIELD_NAME_BYTES :]
        for start in range(0, len(window), stride):
            end = window.find(b'"', start)
            if end - start >= stride and _NAME_END.match(window, end):
                length = end - window.rfind(b'"', 0, end) - 1
                if length > limits.MAX_FIELD_NAME_BYTES:
                    raise self._document.build_error(
                        f"has a field name of over {limits.MAX_FIELD_NAME_BYTES:,} bytes. Correct it."
                    )

    def _check_depth(self, block: bytes) -> None:
        """Update the nesting depth for `block`, and raise `ArchiveError` above `limits.MAX_JSON_DEPTH`."""
        # ijson keeps a path per level, so its memory use is quadratic in the depth.
        parts = block.translate(_DEPTH_DELTAS, _NON_STRUCTURAL_BYTES).replace(b'""', b"").split(b'"')
        depths = list(accumulate(array("b", b"".join(parts[self._in_string :: 2])), initial=self._depth))
        self._in_string ^= len(parts) % 2 == 0
        self._depth = depths[-1]
        if max(depths) > limits.MAX_JSON_DEPTH:
            raise self._document.build_error(
                f"nests JSON over {limits.MAX_JSON_DEPTH} levels deep. Save the posts as a flat array."
            )
