"""Read stored posts, as token IDs or as text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from markov.storage.sqlite.sql import IN_ARRAY, Db, encode_array, fetch_scalar, parse_integers
from markov.storage.tables.sources import Contribution, Source
from markov.storage.tables.words import WordQueries
from markov.storage.tokens import PostBatch, group_by_source
from markov.text.segment import join_words
from markov.text.tokenize import Int64Array

TOKEN_ID_DTYPE = np.dtype("<u4")
POSTS_PER_BATCH = 10_000


def read_batch(db: Db, rows: str, parameters: Sequence[object]) -> PostBatch:
    """Return the posts that the SQL `FROM {rows}` produces, in that order."""
    # One aggregate row: each fetched row would release and reacquire the GIL.
    query = f"""
        SELECT group_concat(source << 32 | number), group_concat(coalesce(author, 0)),
            group_concat(length(words) / {TOKEN_ID_DTYPE.itemsize}), CAST(group_concat(words, '') AS BLOB)
        FROM {rows}
    """
    *columns, words = db.execute(query, parameters).fetchone()
    post_ids, author_ids, lengths = map(parse_integers, columns)
    return PostBatch(
        post_ids, author_ids, lengths, np.frombuffer(words or b"", TOKEN_ID_DTYPE).astype(np.int64)
    )


def read_batch_by_ids(db: Db, post_ids: Iterable[int]) -> PostBatch:
    """Return the post for each of `post_ids` that exists, in that order."""
    rows = "json_each(?) CROSS JOIN posts ON source = value >> 32 AND number = value & 0xFFFFFFFF"
    return read_batch(db, rows, (encode_array(post_ids),))


def unpack_blobs(blobs: Sequence[bytes]) -> tuple[Int64Array, Int64Array]:
    """Return the concatenated token IDs of the encoded posts `blobs`, and the length of each post."""
    lengths = np.fromiter(map(len, blobs), np.int64, len(blobs)) // TOKEN_ID_DTYPE.itemsize
    return np.frombuffer(b"".join(blobs), TOKEN_ID_DTYPE).astype(np.int64), lengths


@dataclass(frozen=True, slots=True)
class PostFilter:
    """An SQL condition on `posts`, internal to storage. Combine filters with `&`.

    A unary `+` before a column stops SQLite from choosing that column's slower index.
    """

    where: str = "true"
    parameters: tuple[object, ...] = ()

    @classmethod
    def by_readiness(cls, is_ready: bool = True) -> Self:
        """Match the posts of ready sources, or of staged and dropped ones if not `is_ready`."""
        return cls("+source IN (SELECT id FROM sources WHERE (state = 'ready') = ?)", (is_ready,))

    @classmethod
    def by_sources(cls, source_ids: Iterable[int]) -> Self:
        return cls(f"source {IN_ARRAY}", (encode_array(source_ids),))

    @classmethod
    def by_numbers(cls, source_id: int, numbers: Iterable[int]) -> Self:
        return cls(f"source = ? AND number {IN_ARRAY}", (source_id, encode_array(numbers)))

    @classmethod
    def by_number_below(cls, source_id: int, number: int) -> Self:
        return cls("source = ? AND number < ?", (source_id, number))

    @classmethod
    def by_user(cls, user_id: int) -> Self:
        return cls("author IN (SELECT id FROM authors WHERE user = ? AND user > 0)", (user_id,))

    @classmethod
    def by_messages(cls, message_ids: Iterable[int]) -> Self:
        return cls(f"message {IN_ARRAY}", (encode_array(message_ids),))

    @classmethod
    def by_channel(cls, channel_id: int) -> Self:
        """Match the posts sent directly in the channel or thread `channel_id`, except dropped ones."""
        return cls(
            "place = ? AND +source IN (SELECT id FROM sources WHERE state != 'dropped')", (channel_id,)
        )

    def __and__(self, other: PostFilter) -> PostFilter:
        return PostFilter(f"{self.where} AND {other.where}", self.parameters + other.parameters)


@dataclass(frozen=True, slots=True)
class LearnedPost:
    """A stored post as text, with the metadata that an export needs."""

    text: str
    author: str | None
    user_id: int | None
    message_id: int | None
    replied_to_id: int | None
    channel_id: int | None
    """The channel or thread in which it was sent."""
    parent_channel_id: int | None
    guild_id: int | None
    archive: str | None
    digest: int
    source_id: int
    number: int
    timestamp: int | None
    has_unknown_channel: bool


class PostQueries:
    def __init__(self, db: Db) -> None:
        self._db = db
        self._words = WordQueries(db)

    def iter_batches(self, post_filter: PostFilter) -> Iterator[PostBatch]:
        """Yield the matching posts as token IDs, up to `POSTS_PER_BATCH` at a time."""
        query = (
            f"SELECT source << 32 | number, coalesce(author, 0), words FROM posts WHERE {post_filter.where}"
        )
        cursor = self._db.execute(query, post_filter.parameters)
        while rows := cursor.fetchmany(POSTS_PER_BATCH):
            post_ids, author_ids, blobs = zip(*rows, strict=True)
            token_ids, lengths = unpack_blobs(blobs)
            yield PostBatch(np.array(post_ids), np.array(author_ids), lengths, token_ids)

    def read(self, post_filter: PostFilter) -> Iterator[LearnedPost]:
        """Yield the matching posts as text."""
        query = f"""
            SELECT words, nullif(name, ''), nullif(user, 0), message, replied_to, place, channel, server,
                archive, digest, source, number, written, unplaced
            FROM posts JOIN sources ON sources.id = source LEFT JOIN authors ON authors.id = author
            WHERE {post_filter.where}
        """
        cursor = self._db.execute(query, post_filter.parameters)
        while rows := cursor.fetchmany(POSTS_PER_BATCH):
            posts = self._words.decode_posts(*unpack_blobs([row[0] for row in rows]))
            for words, row in zip(posts, rows, strict=True):
                yield LearnedPost(join_words(words), *row[1:])

    def read_by_ids(self, post_ids: Iterable[int]) -> Iterator[LearnedPost]:
        condition = "(source, number) IN (SELECT value >> 32, value & 0xFFFFFFFF FROM json_each(?))"
        return self.read(PostFilter(condition, (encode_array(post_ids),)))

    def count_by_ids(self, post_ids: Iterable[int]) -> int:
        """Return how many of `post_ids` exist."""
        return len(read_batch_by_ids(self._db, post_ids))

    def read_sources(self, source_ids: Iterable[int]) -> Iterator[LearnedPost]:
        return self.read(PostFilter.by_sources(sorted(source_ids)))

    def read_member(self, member_id: int) -> Iterator[LearnedPost]:
        return self.read(PostFilter.by_user(member_id) & PostFilter.by_readiness())

    def find_by_member(self, member_id: int) -> dict[int, list[int]]:
        """Return the numbers, by source ID, of the published posts of `member_id`."""
        post_filter = PostFilter.by_user(member_id) & PostFilter.by_readiness()
        return group_by_source(
            read_batch(self._db, f"posts WHERE {post_filter.where}", post_filter.parameters).post_ids
        )

    def sample_sources(
        self, sources: Sequence[Source], post_count: int, *, excluded_author_ids: Iterable[int] = ()
    ) -> PostBatch:
        """Return a deterministic sample of about `post_count` posts from the whole history of `sources`."""
        fraction = min(1, post_count / max(1, sum(source.post_count for source in sources)))
        rng = np.random.default_rng(0)
        post_ids: list[int] = []
        for source in sources:
            numbers = rng.choice(source.last_number, round(fraction * source.last_number), replace=False) + 1
            post_ids += (source.id << 32 | np.sort(numbers)).tolist()
        posts = read_batch_by_ids(self._db, post_ids)
        return posts.select_posts(np.isin(posts.author_ids, list(excluded_author_ids), invert=True))

    def sample_contributions(self, contributions: Sequence[Contribution], post_count: int) -> PostBatch:
        """Like `sample_sources`, for the posts of the authors in `contributions`."""
        # Select by a hash of the number: a fixed stride could miss one of two authors who alternate.
        # This query reads only the author index, so unselected posts are never read.
        query = """
            SELECT group_concat(source << 32 | number) FROM posts INDEXED BY posts_by_author
            WHERE author = ? AND source = ? AND number * 40503 % 65536 < ?
        """
        bound = 65536 * post_count / sum(contribution.post_count for contribution in contributions)
        post_ids: list[int] = []
        for contribution in contributions:
            parameters = (contribution.author_id, contribution.source_id, bound)
            post_ids += parse_integers(fetch_scalar(self._db, query, *parameters)).tolist()
        return read_batch_by_ids(self._db, post_ids)

    def count_in_thread(self, thread_id: int, source_ids: Iterable[int]) -> int:
        return self.count(PostFilter.by_channel(thread_id) & PostFilter.by_sources(source_ids))

    def count(self, post_filter: PostFilter) -> int:
        return int(
            fetch_scalar(
                self._db, f"SELECT count(*) FROM posts WHERE {post_filter.where}", *post_filter.parameters
            )
        )
