"""Measure splices for the models in `scoring`. No feature knows a language: all use counts and punctuation.

The *lead* of a post is what precedes the overlap. A splice keeps the prefix post's lead and drops the
suffix post's, so it reads well if the one could replace the other.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markov.generation import shapes
from markov.generation.copy_check import MAX_SHARED_WORD_COUNT
from markov.generation.network import Float32Array, compute_corrections
from markov.generation.splice import Mask, Splices, TokenPool
from markov.storage import BOUNDARY_TOKEN_ID
from markov.text.tokenize import Int64Array, sort_distinct

type FloatArray = NDArray[np.float64]
type Features = Mapping[str, NDArray[Any]]
"""The value of each named feature for each splice."""

# Rarity runs from 0 to 1, which is a word that occurs once in the pool.
_STOP_WORD_RARITY = 0.58
_KEYWORD_RARITY = 0.7
_WINDOW_LENGTH = 10
_KEYWORD_HASH_BITS = 512


class FeatureExtractor:
    """Measures splices against the counts of `pool`. `decode_tokens` returns the text of token IDs."""

    def __init__(self, pool: TokenPool, decode_tokens: Callable[[Sequence[int]], list[str]]) -> None:
        self._pool = pool
        self._decode_tokens = decode_tokens
        self._shapes = np.zeros(len(pool.vocabulary), np.int64)
        self._shapes[BOUNDARY_TOKEN_ID] = shapes.CLASSIFIED
        self._text_lengths = np.zeros_like(self._shapes)
        self._rarity = (1 - np.log(pool.frequencies) / np.log(len(pool.token_ids)))[pool.dense_ids]
        self._rarity[pool.boundaries] = 0

    def sum_overlap_rarities(self, splices: Splices) -> FloatArray:
        """Return the total rarity of each splice's overlap, the best cheap predictor of sense."""
        sums = self._rarity.cumsum()
        return np.subtract(sums[splices.prefix_points], sums[splices.prefix_points - splices.overlap_lengths])

    def extract_quick_features(self, splices: Splices) -> Features:
        """Return the features that are cheap enough for thousands of `splices`."""
        pool, rarity, overlap_lengths = self._pool, self._rarity, splices.overlap_lengths
        prefix_points, suffix_points = splices.prefix_points, splices.suffix_points
        prefix_starts, suffix_ends = (
            prefix_points - splices.prefix_lengths,
            suffix_points + splices.suffix_lengths,
        )

        def sum_parts(values: NDArray[Any]) -> tuple[FloatArray, FloatArray, FloatArray]:
            """Return the sum of `values` over each splice's prefix, suffix and overlap."""
            sums = values.cumsum(dtype=np.float64)
            return (
                sums[prefix_points] - sums[prefix_starts],
                sums[suffix_ends] - sums[suffix_points],
                sums[prefix_points] - sums[prefix_points - overlap_lengths],
            )

        prefix_rarity, suffix_rarity, _ = sum_parts(rarity)
        prefix_keywords, suffix_keywords, overlap_keywords = sum_parts(rarity > _KEYWORD_RARITY)
        prefix_bigrams, suffix_bigrams, _ = sum_parts(np.log(_count_bigrams(pool)))
        keyword_hashes = _hash_keywords(pool, (rarity > _KEYWORD_RARITY) & (rarity < 1))
        shared_hashes = keyword_hashes[splices.prefix_posts] & keyword_hashes[splices.suffix_posts]
        first_word_counts = np.bincount(
            pool.dense_ids[pool.boundaries[:-1] + 1], minlength=len(pool.vocabulary)
        )
        first_word_rates, lengths = (
            np.log((first_word_counts + 0.1) / (pool.frequencies + 1)),
            splices.lengths,
        )
        return {
            "one-word overlap": overlap_lengths == 1,
            "overlap rarity": np.minimum(self.sum_overlap_rarities(splices), 2.5),
            "splice word rarity": rarity[prefix_points],
            "splice at sentence end": self._has_shape(prefix_points, shapes.SENTENCE_END),
            "length": np.log(lengths),
            "bigram frequency": (prefix_bigrams + suffix_bigrams) / lengths,
            "rarity": (prefix_rarity + suffix_rarity) / lengths,
            "usual first word": first_word_rates[pool.dense_ids[prefix_starts + 1]],
            "shared keywords": np.clip(np.bitwise_count(shared_hashes).sum(axis=1) - overlap_keywords, 0, 2),
            "two subjects": np.minimum(np.minimum(prefix_keywords - overlap_keywords, suffix_keywords), 3),
        }

    def extract_text_features(self, splices: Splices) -> Features:
        """Return the features that need the text of both posts, for a shortlist of `splices`."""
        pool, has_shape, rarity = self._pool, self._has_shape, self._rarity
        # These arrays have the axes (prefix or suffix post, splice, distance from the overlap).
        lead_ends = np.array([splices.prefix_points, splices.suffix_points]) - splices.overlap_lengths
        distances = np.arange(_WINDOW_LENGTH)
        leads = np.where(
            distances < pool.prefix_lengths[lead_ends, None], lead_ends[..., None] - distances, 0
        )
        # The part of each lead in the sentence that is open at the overlap.
        open_leads = np.where(has_shape(leads, shapes.SENTENCE_END).cumsum(axis=-1) == 0, leads, 0)
        depths = np.count_nonzero(open_leads, axis=-1)

        prefix_leads, suffix_leads = pool.dense_ids[open_leads]
        is_shared = (prefix_leads[:, :, None] == suffix_leads[:, None, :]).any(axis=-1)
        is_stop_word = (prefix_leads > 0) & (rarity[open_leads[0]] < _STOP_WORD_RARITY)
        words, last_words = splices.get_positions(), splices.suffix_points + splices.suffix_lengths
        return {
            "suffix starts clause": (leads[1, :, 0] == 0) | has_shape(leads[1, :, 0], shapes.PAUSE),
            "prefix depth": np.log1p(depths[0]),
            "suffix depth": np.log1p(depths[1]),
            "depth gap": np.log1p(abs(depths[0] - depths[1])),
            "shared lead words": np.minimum((is_shared & is_stop_word).sum(axis=-1), 3),
            "question": has_shape(last_words, shapes.QUESTION),
            "closed end": has_shape(last_words, shapes.PAUSE),
            "irregular words": np.minimum(has_shape(words, shapes.IRREGULAR).sum(axis=-1), 4),
            "lively": has_shape(words, shapes.EXPRESSIVE).any(axis=-1),
            "word length": self._text_lengths[pool.dense_ids[words]].sum(axis=-1) / splices.lengths,
        }

    def has_non_terminal_ending(self, splices: Splices) -> Mask:
        """Return whether each of `splices` ends in a comma, a colon or the like."""
        return self._has_shape(splices.suffix_points + splices.suffix_lengths, shapes.NON_TERMINAL)

    def compute_corrections(self, splices: Splices) -> Float32Array:
        """Return the network's corrections of the log-odds for a shortlist of `splices`."""
        steps = np.arange(MAX_SHARED_WORD_COUNT + 1)
        prefix_lengths, suffix_lengths = splices.prefix_lengths[:, None], splices.suffix_lengths[:, None]
        prefixes = (splices.prefix_points[:, None] - prefix_lengths + 1 + steps) * (steps < prefix_lengths)
        suffixes = (splices.suffix_points[:, None] + suffix_lengths - steps) * (steps <= suffix_lengths)
        dense_ids, indexes = np.unique(self._pool.dense_ids[[prefixes, suffixes]], return_inverse=True)
        words = self._decode_tokens(self._pool.vocabulary[dense_ids].tolist())
        return compute_corrections(words, self._get_shapes(dense_ids), *indexes)

    def _has_shape(self, positions: Int64Array, bits: int) -> Mask:
        """Return whether the word at each of `positions` has any of `bits`."""
        return np.not_equal(self._get_shapes(self._pool.dense_ids[positions]) & bits, 0)

    def _get_shapes(self, dense_ids: Int64Array) -> Int64Array:
        """Return the shape bits of each of `dense_ids`. Decodes words as needed."""
        if len(new_ids := sort_distinct(dense_ids[self._shapes[dense_ids] == 0])):
            words = self._decode_tokens(self._pool.vocabulary[new_ids].tolist())
            self._shapes[new_ids] = list(map(shapes.classify_word, words))
            self._text_lengths[new_ids] = list(map(len, words))
        return self._shapes[dense_ids]


def _count_bigrams(pool: TokenPool) -> Int64Array:
    """Return for each position how often its word follows the previous word in `pool`."""
    bigrams = (pool.dense_ids << 32 | np.roll(pool.dense_ids, 1))[pool.context_order]
    run_lengths = np.diff(np.flatnonzero(np.diff(bigrams, prepend=-1, append=-1)))
    counts: Int64Array = np.empty_like(bigrams)
    counts[pool.context_order] = run_lengths.repeat(run_lengths)
    return counts


def _hash_keywords(pool: TokenPool, is_keyword: Mask) -> NDArray[np.uint64]:
    """Return a bit set of the keywords of each post in `pool`. Few words share a bit."""
    bits = np.zeros((len(pool.posts), _KEYWORD_HASH_BITS), np.bool_)
    bits[pool.post_indexes[is_keyword], pool.dense_ids[is_keyword] % _KEYWORD_HASH_BITS] = True
    return np.packbits(bits, axis=1).view(np.uint64)
