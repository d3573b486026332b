"""Search a corpus for candidate posts: first among the best splices, then ever more widely."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from random import Random

import numpy as np

from markov.generation.exhaustive import iter_novel_walks
from markov.generation.history import drain_queue, get_candidate_queue, get_post_history
from markov.generation.opening import Opening
from markov.generation.rendering import MIN_WORD_COUNT, PostRenderer
from markov.generation.selection import Candidate, assign_strata, select_candidates
from markov.generation.splice import MAX_WORD_COUNT, Mask, TokenPool, find_splices
from markov.generation.topics import Topic
from markov.queries.voices import VoiceScope
from markov.storage import Corpus, PostBatch, Snapshot

_PREFERRED_MIN_WORD_COUNT = 5
_CHARACTERS_PER_WORD = 6

# A search for a batch is larger than one for a single post with a topic or an opening.
_BATCH_TOKEN_COUNT = 90_000
_SINGLE_TOKEN_COUNT = 35_000
_BATCH_PAIR_COUNT = 50_000
_SINGLE_PAIR_COUNT = 15_000
_RANGE_COUNT = 16
# A queue is replaced once its corpus has grown or shrunk by this factor.
_QUEUE_GROWTH_FACTOR = 1.1

_MAX_RARE_POST_COUNT = 60
_MAX_BIGRAM_SEARCH_COUNT = 30
_POSTS_PER_BIGRAM = 16
_MAX_EXHAUSTIVE_POST_COUNT = 300


class CandidateSearch:
    """One search for splices that start in the first of `voices` and end in the last."""

    def __init__(
        self,
        snapshot: Snapshot,
        voices: Sequence[tuple[VoiceScope, Corpus]],
        renderer: PostRenderer,
        rng: Random,
    ) -> None:
        self._snapshot = snapshot
        self._voices = voices
        self._renderer = renderer
        self._rng = rng

    def iter_candidates(
        self, word_counts: range | None, topic: Topic | None, opening: Opening | None
    ) -> Iterator[Candidate]:
        """Yield a shuffled batch unless there is a `topic` or an `opening`, then candidates by score.

        A candidate with an `opening` starts with the opening's known words.
        """
        allowed_counts = word_counts or range(MAX_WORD_COUNT + 1)
        allowed_counts = range(
            max(allowed_counts.start, MIN_WORD_COUNT), min(allowed_counts.stop, MAX_WORD_COUNT + 1)
        )
        if not allowed_counts:
            return
        fitting_count = max(allowed_counts.start + 1, self._renderer.max_length // _CHARACTERS_PER_WORD)
        preferred_counts = allowed_counts[: fitting_count - allowed_counts.start + 1]
        min_count = min(_PREFERRED_MIN_WORD_COUNT, preferred_counts[-1] - 3)
        preferred_counts = preferred_counts[max(0, min_count - preferred_counts.start) :]

        is_batch = not topic and not opening
        queue = get_candidate_queue(self._make_queue_key(preferred_counts)) if is_batch else deque()
        yield from filter(self._is_still_learned, drain_queue(queue))

        rng = np.random.default_rng(self._rng.getrandbits(64))
        pool, is_prefix, is_suffix = self._build_pool(topic, opening, rng)
        corpus_size = sum(corpus.post_count for _, corpus in self._voices)
        is_eligible = is_prefix & (pool.posts.lengths >= preferred_counts[0] - 1)
        strata = assign_strata(pool, is_eligible, corpus_size, rng) if is_batch else None
        searches = [(is_prefix if strata is None else strata >= 0, is_suffix, preferred_counts, strata)]
        if opening:
            searches.append((is_prefix, is_suffix, allowed_counts, None))
        else:
            # Both voices contribute if they can, in either order. Failing that, one does alone.
            sides = [(is_prefix, is_suffix), (is_suffix, is_prefix)] * (len(self._voices) > 1)
            searches += [(*side, allowed_counts, None) for side in [*sides, (is_prefix | is_suffix,) * 2]]
        for prefix_posts, suffix_posts, counts, strata in searches:
            can_end_prefix = prefix_posts[pool.post_indexes]
            if opening:
                can_end_prefix &= pool.prefix_lengths >= opening.known_count
            splices = find_splices(
                pool,
                can_end_prefix,
                suffix_posts[pool.post_indexes],
                counts,
                topic.phrase if topic else (),
                _BATCH_PAIR_COUNT if is_batch else _SINGLE_PAIR_COUNT,
            )
            recent_ids = list(get_post_history(self._snapshot.store_key).post_ids)
            batch, others = select_candidates(splices, strata, recent_ids, self._renderer.decode_tokens, rng)
            if strata is not None:
                queue.extend(batch)
                yield from drain_queue(queue)
            yield from others

        if opening:  # After a long enough opening, an unspliced continuation is no copy either.
            yield from map(
                Candidate, self._rng.sample(list(opening.continuations), len(opening.continuations))
            )
        elif not topic:
            posts = list(dict.fromkeys(pool.posts))
            if len(posts) > _MAX_EXHAUSTIVE_POST_COUNT:
                posts = list(compress(pool.posts, is_prefix | is_suffix))
            if len(posts) <= _MAX_EXHAUSTIVE_POST_COUNT:
                yield from (Candidate(tuple(walk)) for walk in iter_novel_walks(posts, self._rng))

    def _make_queue_key(self, word_counts: range) -> tuple[object, ...]:
        """Return a key that changes with the audience and the voices, but not with each new message."""
        voices = (
            (
                scope.voice,
                tuple(source.id for source in scope.sources),
                int(math.log(corpus.post_count, _QUEUE_GROWTH_FACTOR)),
            )
            for scope, corpus in self._voices
        )
        return self._snapshot.store_key, word_counts, *voices

    def _is_still_learned(self, candidate: Candidate) -> bool:
        """Return whether the posts of a queued `candidate` exist. A post's ID is never reused."""
        return self._snapshot.posts.count_by_ids(candidate.post_ids) == len(candidate.post_ids)

    def _build_pool(
        self, topic: Topic | None, opening: Opening | None, rng: np.random.Generator
    ) -> tuple[TokenPool, Mask, Mask]:
        """Return the posts to splice, and which of them may give a prefix and a suffix."""
        token_count = _SINGLE_TOKEN_COUNT if topic or opening else _BATCH_TOKEN_COUNT
        required = [opening.continuations] if opening else list(topic.posts.values() if topic else ())
        rare_posts = PostBatch.concatenate_batches(
            required if sum(map(len, required)) <= _MAX_RARE_POST_COUNT else ()
        )
        sides = [
            PostBatch.concatenate_batches(
                [
                    *([topic.posts[corpus]] if topic else ()),
                    *self._find_related_posts(scope, corpus, rare_posts),
                    *_sample_posts(scope, corpus, token_count // len(self._voices)),
                ]
            )
            for scope, corpus in self._voices
        ]
        if opening:
            sides = [opening.continuations, PostBatch.concatenate_batches(sides)]
        pool = TokenPool(PostBatch.concatenate_batches(sides), rng)
        is_first_side = np.arange(len(pool.posts)) < len(sides[0])
        is_unique = pool.find_unique_posts(is_first_side)
        return pool, is_unique & is_first_side, is_unique & (is_first_side == (len(sides) == 1))

    def _find_related_posts(self, scope: VoiceScope, corpus: Corpus, posts: PostBatch) -> list[PostBatch]:
        """Return posts that share a bigram with `posts`, which a sample of a large `corpus` would miss."""
        if _estimate_token_count(scope, corpus) <= _SINGLE_TOKEN_COUNT:
            return []
        bigrams = [bigram for post in posts for bigram in pairwise(post)]
        return [
            corpus.find_posts(
                self._snapshot.words.get_exact_phrase(bigram), _POSTS_PER_BIGRAM, 10 * _POSTS_PER_BIGRAM
            )
            for bigram in self._rng.sample(bigrams, min(len(bigrams), _MAX_BIGRAM_SEARCH_COUNT))
        ]


def _sample_posts(scope: VoiceScope, corpus: Corpus, token_count: int) -> list[PostBatch]:
    """Return all of `corpus`, or about `token_count` tokens in a few ranges, which are quick to read."""
    post_count = math.ceil(corpus.post_count * token_count / _estimate_token_count(scope, corpus))
    if post_count >= corpus.post_count:
        return [corpus.read_random_range(post_count)]
    return [corpus.read_random_range(math.ceil(post_count / _RANGE_COUNT)) for _ in range(_RANGE_COUNT)]


def _estimate_token_count(scope: VoiceScope, corpus: Corpus) -> float:
    word_count = sum(source.word_count for source in scope.sources)
    return corpus.post_count * word_count / sum(source.post_count for source in scope.sources)
