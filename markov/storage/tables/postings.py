"""The inverted index from words to posts. The schema in migration 0003 describes its rows.

FTS5 does not fit here. It keeps a deleted post's word sequence until segments merge, its secure deletion
is ten times slower than this table's, and a uniform sample needs every match enumerated through SQL.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from markov.storage.sqlite.sql import (
    IN_ARRAY,
    Db,
    encode_array,
    flatten_columns,
    insert_values,
    iter_row_slices,
    parse_integers,
)
from markov.text.tokenize import Int64Array, sort_distinct

OFFSET_BITS = 16
_OFFSET_DTYPE = np.dtype("<u2")
BUCKET_MASK = 0x7FFF

_APPEND = """
    INSERT INTO postings (block, key, offsets) VALUES {rows}
    ON CONFLICT DO UPDATE SET offsets = CAST(offsets || excluded.offsets AS BLOB)
"""
# One aggregate row: each fetched row would release and reacquire the GIL.
_COLUMNS = "group_concat({}), group_concat(length(offsets)), CAST(group_concat(offsets, '') AS BLOB)"
_READ_KEYS = f"""
    SELECT {_COLUMNS.format("block")}
    FROM json_each(?) AS ranges CROSS JOIN json_each(?) AS blocks
    CROSS JOIN postings ON block = blocks.value AND postings.key BETWEEN ranges.key + 0 AND ranges.value
    WHERE +postings.key {IN_ARRAY}
"""


def make_index_keys(base_keys: Int64Array, token_ids: Int64Array) -> Int64Array:
    """Return the index key of each word, given its base key and its token ID."""
    return (base_keys & BUCKET_MASK) << 32 | token_ids


def add_postings(db: Db, post_ids: Int64Array, index_keys: Int64Array) -> None:
    """Index occurrences of words. `post_ids` and `index_keys` have an entry per occurrence."""
    for block, entries in _group_by_block(post_ids, index_keys):
        _write_entries(db, block, entries)


def remove_postings(db: Db, post_ids: Int64Array, index_keys: Int64Array) -> None:
    """Reverse `add_postings` for whole posts."""
    for block, removed in _group_by_block(post_ids, index_keys):
        keys = encode_array(sort_distinct(removed >> OFFSET_BITS).tolist())
        entries = _read_entries(db, f"block = ? AND key {IN_ARRAY}", (block, keys))
        db.execute(f"DELETE FROM postings WHERE block = ? AND key {IN_ARRAY}", (block, keys))
        is_kept = np.ones(1 << OFFSET_BITS, np.bool_)
        is_kept[removed.astype(_OFFSET_DTYPE)] = False
        _write_entries(db, block, entries[is_kept[entries.astype(_OFFSET_DTYPE)]])


def read_postings(db: Db, blocks: Sequence[int], index_keys: Int64Array) -> Int64Array:
    """Return the sorted post ID of each occurrence of the sorted `index_keys` in `blocks`."""
    keys = index_keys.tolist()
    # One range scan reads all keys of a bucket.
    lowest, highest = {key >> 32: key for key in reversed(keys)}, {key >> 32: key for key in keys}
    ranges = json.dumps({lowest[bucket]: highest[bucket] for bucket in highest})
    post_ids = _unpack_entries(
        *db.execute(_READ_KEYS, (ranges, encode_array(blocks), encode_array(keys))).fetchone()
    )
    post_ids.sort(kind="stable")
    return post_ids


def read_block(db: Db, block: int) -> tuple[Int64Array, Int64Array]:
    """Return the post ID and the index key of each occurrence in `block`."""
    entries = _read_entries(db, "block = ?", (block,))
    return block << OFFSET_BITS | entries & ((1 << OFFSET_BITS) - 1), entries >> OFFSET_BITS


def _group_by_block(post_ids: Int64Array, index_keys: Int64Array) -> Iterator[tuple[int, Int64Array]]:
    """Yield each block with its sorted entries. An entry is `index_key << OFFSET_BITS | offset`."""
    order = post_ids.argsort(kind="stable")
    blocks = post_ids[order] >> OFFSET_BITS
    entries = (index_keys << OFFSET_BITS | post_ids.astype(_OFFSET_DTYPE))[order]
    for start, end in pairwise(np.flatnonzero(np.diff(blocks, prepend=-1, append=-1)).tolist()):
        yield int(blocks[start]), np.sort(entries[start:end])


def _write_entries(db: Db, block: int, entries: Int64Array) -> None:
    """Append `entries`, which are grouped by index key, to the rows of `block`."""
    starts = np.flatnonzero(np.diff(entries >> OFFSET_BITS, prepend=-1))
    byte_offsets = np.append(starts, len(entries)) * _OFFSET_DTYPE.itemsize
    packed = bytearray(entries.astype(_OFFSET_DTYPE).data)
    for row_slice in iter_row_slices(len(starts)):
        keys = (entries[starts[row_slice]] >> OFFSET_BITS).tolist()
        bounds = byte_offsets[row_slice.start : row_slice.stop + 1].tolist()
        blobs = [packed[start:end] for start, end in pairwise(bounds)]
        insert_values(db, _APPEND, 3, flatten_columns([block] * len(keys), keys, blobs))


def _read_entries(db: Db, condition: str, parameters: Sequence[object]) -> Int64Array:
    """Return `key << OFFSET_BITS | offset` for each offset in the rows that match the SQL `condition`."""
    query = f"SELECT {_COLUMNS.format('key')} FROM postings WHERE {condition}"
    return _unpack_entries(*db.execute(query, parameters).fetchone())


def _unpack_entries(prefixes: str | None, byte_counts: str | None, offsets: bytes | None) -> Int64Array:
    """Return `prefix << OFFSET_BITS | offset` for each offset of the rows that `_COLUMNS` aggregated."""
    entries = (parse_integers(prefixes) << OFFSET_BITS).repeat(
        parse_integers(byte_counts) // _OFFSET_DTYPE.itemsize
    )
    entries |= np.frombuffer(offsets or b"", _OFFSET_DTYPE)
    return entries
