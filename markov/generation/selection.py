"""Select a batch of splices that score well and together resemble their source.

The best-scoring splices alone would be the blandest, from one source and of one length. So the prefix posts
are divided into strata by source and length, each stratum contributes one splice, and a splice is penalized
for words that the batch has used more often than the source would. Any one post of a shuffled batch then has
the distribution of the whole, which keeps separate runs varied without any shared state.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from markov.generation.features import FeatureExtractor, FloatArray
from markov.generation.scoring import DEFAULT_FUN_WEIGHT, compute_log_odds, compute_scores
from markov.generation.splice import Mask, Splices, TokenPool
from markov.storage import TokenIds
from markov.text.tokenize import Int64Array

_MAX_STRATUM_COUNT = 100
_POSTS_PER_STRATUM = 45
# A small corpus has smaller strata, or one best splice would be a large part of every batch.
_MIN_STRATUM_COUNT = 32
_MIN_POSTS_PER_STRATUM = 4
# With every post of a small corpus as a prefix, each search would find the same best splices.
_MAX_PREFIX_FRACTION = 0.35
_SHORTLIST_LENGTH = 28
_LONGLIST_FACTOR = 6
_MIN_TOTAL_SHORTLIST_LENGTH = 240
_MAX_SPLICES_PER_POST = 3
# In a formulaic corpus most splices copy a third post, and each takes a search to reject.
_MAX_FALLBACK_COUNT = 40

_LENGTH_PENALTY = 0.5
_NON_TERMINAL_PENALTY = 4.0  # Not fitted: judges excuse a final comma or colon.
_REUSE_PENALTY = 0.6
# A repeated topic or opening has no batch to vary it, so its best post would start every result.
_SINGLE_POST_REUSE_FACTOR = 3
# A topic or an opening leaves few splices, so sense counts for more.
_SINGLE_POST_FUN_WEIGHT = 0.03
# Without noise, a corpus that fits in one pool gives the same best splices for every seed.
_SCORE_NOISE = 0.03
_REUSE_WINDOW = 150
_REPEAT_PENALTY = 2.0
_OVERUSE_PENALTY = 0.08


@dataclass(frozen=True, slots=True)
class Candidate:
    """A possible post. It has not been checked against the blocklist or the copy rule."""

    token_ids: TokenIds
    post_ids: Sequence[int] = ()
    """The learned posts that it was made from."""


def assign_strata(
    pool: TokenPool, is_eligible: Mask, corpus_size: int, rng: np.random.Generator
) -> Int64Array:
    """Return the stratum of each post of `pool`, or -1 for one that is not sampled from `is_eligible`.

    Each source gets strata in proportion to its posts in `pool`, whatever fraction of them is eligible.
    `corpus_size` is the number of posts that `pool` was sampled from.
    """
    indexes = rng.permutation(np.flatnonzero(is_eligible))
    fraction = min(1, _MAX_PREFIX_FRACTION * corpus_size / len(pool.posts))
    sample_size = min(math.ceil(len(indexes) * fraction), _MAX_STRATUM_COUNT * _POSTS_PER_STRATUM)
    # Posts that open alike give the same splices, so a random hash of the opening samples them together.
    openings = pool.token_ids[pool.boundaries[indexes, None] + (1, 2, 3)]
    indexes = indexes[np.argsort(openings @ rng.integers(1 << 62, size=3), kind="stable")[:sample_size]]
    _, sources, source_sizes = np.unique(pool.posts.source_ids, return_inverse=True, return_counts=True)
    stratum_count = max(
        1, sample_size // _POSTS_PER_STRATUM, min(_MIN_STRATUM_COUNT, sample_size // _MIN_POSTS_PER_STRATUM)
    )
    indexes = indexes[np.lexsort((pool.posts.lengths[indexes], sources[indexes]))]
    weights = source_sizes[sources[indexes]] / np.bincount(sources[indexes])[sources[indexes]]
    strata = np.full(len(pool.posts), -1)
    strata[indexes] = (weights.cumsum() - weights / 2) / weights.sum() * stratum_count
    return strata


def select_candidates(
    splices: Splices,
    strata: Int64Array | None,
    recent_post_ids: Sequence[Sequence[int]],
    decode_tokens: Callable[[Sequence[int]], list[str]],
    rng: np.random.Generator,
) -> tuple[list[Candidate], list[Candidate]]:
    """Return the best of `splices` for each stratum in random order, and the best overall, best first.

    `strata` is the result of `assign_strata`, or None for one stratum with no preferred length.
    """
    if not len(splices):
        return [], []
    pool, extractor = splices.pool, FeatureExtractor(splices.pool, decode_tokens)
    groups = np.zeros(len(splices), np.int64) if strata is None else strata[splices.prefix_posts]
    shortlist_length = max(_SHORTLIST_LENGTH, _MIN_TOTAL_SHORTLIST_LENGTH // int(groups.max() + 1))
    # Three rounds, each with costlier features for fewer splices.
    kept = _take_best_per_group(
        extractor.sum_overlap_rarities(splices), groups, _LONGLIST_FACTOR * shortlist_length
    )
    splices, groups = splices[kept], groups[kept]
    penalties = _compute_reuse_penalties(splices, np.array(recent_post_ids, np.int64).reshape(-1, 2))
    if strata is None:
        fun_weight, max_splices_per_post = _SINGLE_POST_FUN_WEIGHT, len(splices)
        penalties *= _SINGLE_POST_REUSE_FACTOR
    else:
        fun_weight, max_splices_per_post = DEFAULT_FUN_WEIGHT, _MAX_SPLICES_PER_POST
        target_lengths = pool.posts.lengths[splices.prefix_posts].clip(
            splices.lengths.min(), splices.lengths.max()
        )
        penalties += _LENGTH_PENALTY * abs(np.log(splices.lengths / target_lengths))
    penalties += _NON_TERMINAL_PENALTY * extractor.has_non_terminal_ending(splices)
    penalties += rng.normal(0, _SCORE_NOISE, len(splices))

    features = extractor.extract_quick_features(splices)
    scores = compute_scores(compute_log_odds(features), fun_weight) - penalties
    kept = _take_best_per_group(scores, splices.prefix_posts, max_splices_per_post)
    kept = kept[_take_best_per_group(scores[kept], groups[kept], shortlist_length)]
    splices, groups = splices[kept], groups[kept]
    features = {name: values[kept] for name, values in features.items()}
    log_odds = compute_log_odds({**features, **extractor.extract_text_features(splices)})
    scores = compute_scores(log_odds + extractor.compute_corrections(splices), fun_weight) - penalties[kept]

    selected = _select_varied(splices, scores, groups, rng)
    indexes = np.append(selected, np.argsort(-scores, kind="stable")[:_MAX_FALLBACK_COUNT])
    splices = splices[indexes]
    post_ids = pool.posts.post_ids[np.column_stack((splices.prefix_posts, splices.suffix_posts))].tolist()
    rows = zip(
        pool.token_ids[splices.get_positions()].tolist(), splices.lengths.tolist(), post_ids, strict=True
    )
    candidates = [Candidate(tuple(row[:length]), ids) for row, length, ids in rows]
    return candidates[: len(selected)], candidates[len(selected) :]


def _compute_reuse_penalties(splices: Splices, recent_post_ids: Int64Array) -> FloatArray:
    """Penalize each splice for posts that were used lately, and more for a pair in `recent_post_ids`."""
    post_ids = splices.pool.posts.post_ids
    latest_ids = np.sort(recent_post_ids[-_REUSE_WINDOW:], axis=None)
    use_counts = (latest_ids.searchsorted(post_ids, "right") - latest_ids.searchsorted(post_ids)) * (
        post_ids > 0
    )
    pair_hashes = post_ids[splices.prefix_posts] * 1_000_003 + post_ids[splices.suffix_posts]
    is_repeat = np.isin(pair_hashes, recent_post_ids @ (1_000_003, 1))
    use_counts = use_counts[splices.prefix_posts] + use_counts[splices.suffix_posts]
    return np.array(_REUSE_PENALTY * use_counts + _REPEAT_PENALTY * is_repeat)


def _take_best_per_group(scores: FloatArray, groups: Int64Array, count: int) -> Int64Array:
    """Return the indexes of the `count` highest `scores` for each value of `groups`."""
    order = np.argsort(groups * (np.ptp(scores) + 1) - scores)
    sorted_groups = groups[order]
    return order[np.arange(len(order)) - sorted_groups.searchsorted(sorted_groups) < count]


def _select_varied(
    splices: Splices, scores: FloatArray, groups: Int64Array, rng: np.random.Generator
) -> list[int]:
    """Return the index of one splice per group, greedily, with a penalty for overused words and bigrams."""
    pool = splices.pool
    words = pool.dense_ids[splices.get_positions()]
    bigrams = np.roll(words, 1, axis=1) * len(pool.vocabulary) + words
    distinct_bigrams, bigram_ids = np.unique(bigrams, return_inverse=True)
    pool_bigrams = np.sort(pool.dense_ids[:-1] * len(pool.vocabulary) + pool.dense_ids[1:])
    bigram_counts = pool_bigrams.searchsorted(distinct_bigrams, "right") - pool_bigrams.searchsorted(
        distinct_bigrams
    )
    ngram_ids = np.hstack((words, bigram_ids + len(pool.vocabulary)))
    is_padding = np.hstack((words == 0, bigrams == 0))
    rates = np.append(pool.frequencies, bigram_counts) / len(pool.token_ids)

    used_counts, is_used_post = np.zeros(len(rates)), np.zeros(len(pool.posts), np.bool_)
    selected: list[int] = []
    word_count, lengths, suffix_posts = 0, splices.lengths, splices.suffix_posts
    for group in rng.permutation(np.unique(groups)).tolist():
        members = np.flatnonzero(groups == group)
        ids = ngram_ids[members]
        overuse = (
            np.log((used_counts[ids] + 1) / (rates[ids] * word_count + 1)).clip(min=0) * ~is_padding[members]
        )
        penalties = (
            _OVERUSE_PENALTY * overuse.sum(axis=1) + _REUSE_PENALTY * is_used_post[suffix_posts[members]]
        )
        selected.append(best := int(members[np.argmax(scores[members] - penalties)]))
        used_counts[ngram_ids[best]] += 1
        is_used_post[suffix_posts[best]] = True
        word_count += lengths[best]
    rng.shuffle(selected)
    return selected
