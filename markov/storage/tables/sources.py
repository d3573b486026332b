"""Sources and authors. A member is identified by user ID, and an archive's author by name."""

import json
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from markov.letters.counting import LetterCounts
from markov.storage.sqlite.sql import IN_ARRAY, Db, encode_array, fetch_column, fetch_scalar, insert_values
from markov.text.normalize import compute_name_key
from markov.text.redact import mask_author_name
from markov.text.tokenize import Int64Array, index_distinct

ALL_AUTHORS_ID = 0
"""The author ID of the row in `totals` that sums a whole source."""
ALL_CHANNELS_ID = 0
"""The `Source.fallback_channel_id` that allows a source in every channel."""
LETTER_COLUMNS = ("vowels", "consonants", "cc", "cv", "vc", "vv", "uncounted")
_MAX_PATTERN_LENGTH = 32


@dataclass(frozen=True, slots=True)
class Source:
    """The posts of one live channel with its threads, or of one channel within one import."""

    id: int
    archive: str | None
    """The archive's name, or None for a live channel."""
    channel_id: int | None
    guild_id: int | None
    last_number: int
    """The highest post number assigned so far. Forgotten posts leave gaps."""
    post_count: int
    word_count: int
    import_id: int | None = None
    is_on_request: bool = False
    """Whether it is used only when a request names its archive or one of its authors."""
    has_unknown_channel: bool = False
    """Whether it is from a Discord export that does not identify its channel."""
    fallback_channel_id: int | None = None
    """The channel whose audience applies while this source is orphaned, or ALL_CHANNELS_ID."""

    def is_orphaned(self, guild_id: int, channel_ids: Container[int]) -> bool:
        """Return whether this is an export that may be from `guild_id`, but from none of `channel_ids`.

        No channel's permissions then determine its audience.
        """
        if self.archive is None or self.guild_id not in (None, guild_id):
            return False
        return bool(self.has_unknown_channel) or (
            self.channel_id is not None and self.channel_id not in channel_ids
        )

    def has_fallback_in(self, allowed_channel_ids: Container[int]) -> bool:
        """Return whether `fallback_channel_id` is ALL_CHANNELS_ID or in `allowed_channel_ids`."""
        return self.fallback_channel_id is not None and (
            self.fallback_channel_id == ALL_CHANNELS_ID or self.fallback_channel_id in allowed_channel_ids
        )


def read_sources(db: Db, state: str = "ready") -> tuple[Source, ...]:
    """Return the non-empty sources in `state`, ordered by ID."""
    query = f"""
        SELECT id, archive, channel, server, last_number, posts, words, import, on_request, unplaced, stand_in
        FROM sources JOIN totals ON source = id AND author = {ALL_AUTHORS_ID} WHERE state = ? ORDER BY id
    """
    return tuple(Source(*row) for row in db.execute(query, (state,)))


def count_source_posts(db: Db, source_ids: Iterable[int]) -> int:
    query = f"SELECT total(posts) FROM totals WHERE author = {ALL_AUTHORS_ID} AND source {IN_ARRAY}"
    return int(fetch_scalar(db, query, encode_array(source_ids)))


def ensure_channel_source(db: Db, channel_id: int) -> int:
    """Return the ID of the live source for `channel_id`, creating it if necessary."""
    query = "SELECT id FROM sources WHERE channel = ? AND archive IS NULL AND state = 'ready'"
    insert_query = "INSERT INTO sources (channel, state) VALUES (?, 'ready') RETURNING id"
    return int(fetch_scalar(db, query, channel_id) or fetch_scalar(db, insert_query, channel_id))


def add_archive_source(
    db: Db,
    archive: str,
    state: str,
    import_id: int = 0,
    channel_id: int | None = None,
    guild_id: int | None = None,
    has_unknown_channel: bool = False,
) -> int:
    """Insert a source of `archive` and return its ID. With `import_id` 0, it starts a new import."""
    query = """
        INSERT INTO sources (archive, state, channel, server, unplaced, on_request) VALUES (?, ?, ?, ?, ?,
            EXISTS (SELECT 1 FROM sources WHERE archive = ? AND on_request AND state != 'dropped')
        ) RETURNING id
    """
    source_id = int(
        fetch_scalar(db, query, archive, state, channel_id, guild_id, has_unknown_channel, archive)
    )
    db.execute("UPDATE sources SET import = ? WHERE id = ?", (import_id or source_id, source_id))
    return source_id


def resolve_archive_name(db: Db, archive: str) -> str:
    """Return the stored archive name that equals `archive` ignoring case, or else `archive`."""
    names = fetch_column(
        db, "SELECT DISTINCT archive FROM sources WHERE archive NOT NULL AND state != 'dropped'"
    )
    return next((name for name in names if name.casefold() == archive.casefold()), archive)


def ensure_authors(db: Db, user_ids: Sequence[int | None], names: Sequence[str]) -> Int64Array:
    """Return the author ID of each post, or 0 if it has no author. Unknown authors are inserted.

    `user_ids` is parallel to `names`, or empty if no post has a user ID.
    """
    if user_ids:
        distinct, numbers = index_distinct(zip(user_ids, names, strict=True))
        authors = [(user_id or 0, mask_author_name(name)) for user_id, name in distinct]
    else:  # The common case for archives, and twice as fast.
        distinct_names, numbers = index_distinct(names)
        authors = [(0, mask_author_name(name)) for name in distinct_names]
    query = f"SELECT json_group_array(json_array(id, user, name)) FROM authors WHERE {{}} {IN_ARRAY}"
    keys = encode_array({compute_name_key(name) for user_id, name in authors if not user_id})
    rows = json.loads(fetch_scalar(db, query.format("user = 0 AND name_key"), keys))
    rows += json.loads(
        fetch_scalar(
            db, query.format("user > 0 AND user"), encode_array(user_id for user_id, _ in authors if user_id)
        )
    )
    ids = {(0, ""): 0} | {(user_id, name): author for author, user_id, name in rows}

    new_authors = [author for author in dict.fromkeys(authors) if author not in ids]
    first_id = fetch_scalar(db, "SELECT coalesce(max(id), 0) + 1 FROM authors")
    ids |= zip(new_authors, range(first_id, first_id + len(new_authors)), strict=True)
    values = [
        value
        for user_id, name in new_authors
        for value in (ids[user_id, name], user_id, name, compute_name_key(name))
    ]
    insert_values(db, "INSERT INTO authors (id, user, name, name_key) VALUES {rows}", 4, values)
    return np.array([ids[author] for author in authors], np.int64)[numbers]


@dataclass(frozen=True, slots=True)
class Contribution:
    """The totals of one author in one source."""

    author_id: int
    user_id: int  # 0 if unknown
    name: str
    source_id: int
    post_count: int
    word_count: int


class AuthorQueries:
    """Queries on authors and on their totals per source."""

    def __init__(self, db: Db) -> None:
        self._db = db

    def read_by_ids(self, author_ids: Iterable[int]) -> list[tuple[int, int, str]]:
        """Return the (author ID, user ID or 0, name) of each of `author_ids`."""
        query = f"SELECT id, user, name FROM authors WHERE id {IN_ARRAY}"
        return self._db.execute(query, (encode_array(author_ids),)).fetchall()

    def find_contributions_by_user(self, user_id: int) -> list[Contribution]:
        return self._find_contributions("user = ? AND user > 0", user_id)

    def find_contributions_by_name(self, name_key: int) -> list[Contribution]:
        """Return the contributions of the authors whose name hashes to `name_key`."""
        return self._find_contributions("name_key = ? AND name != ''", name_key)

    def list_user_ids(self, source_ids: Iterable[int]) -> list[int]:
        """Return the user IDs in `source_ids`, by descending post count."""
        query = f"""
            SELECT user FROM authors CROSS JOIN totals ON author = id WHERE user > 0 AND +source {IN_ARRAY}
            GROUP BY user ORDER BY sum(posts) DESC, user
        """
        return fetch_column(self._db, query, encode_array(source_ids))

    def find_active_contributions(self, source_ids: Sequence[int], min_post_count: int) -> list[Contribution]:
        """Return the contributions to `source_ids` of authors with at least `min_post_count` posts there."""
        condition = f"""
            id IN (SELECT author FROM totals WHERE +source {IN_ARRAY} GROUP BY author HAVING sum(posts) >= ?)
            AND +source {IN_ARRAY}
        """
        encoded_ids = encode_array(source_ids)
        return self._find_contributions(condition, encoded_ids, min_post_count, encoded_ids)

    def list_names(self, source_ids: Iterable[int], query: str = "") -> list[str]:
        """Return the distinct author names in `source_ids`, by descending post count.

        An ASCII name is omitted unless it contains the letters and digits of `query` in order, in any case.
        """
        statement = f"""
            SELECT name FROM authors CROSS JOIN totals ON author = id
            WHERE (name LIKE ? OR length(name) < length(CAST(name AS BLOB))) AND name != ''
                AND +source {IN_ARRAY}
            GROUP BY +name_key ORDER BY sum(posts) DESC, name
        """
        pattern = f"%{'%'.join(filter(str.isalnum, query[:_MAX_PATTERN_LENGTH]))}%"
        return fetch_column(self._db, statement, pattern, encode_array(source_ids))

    def sum_letter_counts(self, contributions: Iterable[tuple[int, int]]) -> LetterCounts:
        """Return the total letter counts of the (author ID, source ID) pairs `contributions`."""
        query = f"SELECT {', '.join(LETTER_COLUMNS)} FROM totals WHERE author = ? AND source = ?"
        rows = (row for contribution in contributions for row in self._db.execute(query, contribution))
        return sum((LetterCounts(*row) for row in rows), LetterCounts())

    def has_opted_out(self, user_id: int) -> bool:
        return bool(
            fetch_scalar(self._db, "SELECT 1 FROM opt_outs WHERE user = ? AND until IS NULL", user_id)
        )

    def _find_contributions(self, condition: str, *parameters: object) -> list[Contribution]:
        query = "SELECT author, user, name, source, posts, words FROM authors JOIN totals ON author = id"
        return [Contribution(*row) for row in self._db.execute(f"{query} WHERE {condition}", parameters)]
