"""The guessing game: sample the choices, and generate a post that is typical of one of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass
from itertools import islice
from math import exp, log
from random import Random

import numpy as np
from numpy.typing import NDArray

from markov.errors import NothingNewError
from markov.generation.posts import PostGenerator
from markov.generation.request import PostRequest
from markov.generation.topics import find_any_word_topic
from markov.queries.voices import Audience, Voice, VoiceKind, VoiceScope, resolve_voices
from markov.storage import Contribution, Snapshot
from markov.text.normalize import compute_base_key, contains_phrase, sanitize_name
from markov.text.segment import join_words
from markov.text.tokenize import sort_distinct, tokenize_text

CHOICE_COUNT = 4
MIN_POST_COUNT = 20
_MAX_PERSON_COUNT = 100
_SAMPLE_SIZE = 1_500
_KEYWORD_COUNT = 25
_TOPIC_WORD_COUNT = 3
_CANDIDATE_COUNT = 40
# In log-odds. About half of all voices reach it with their best post; the rest are hard to identify.
_TARGET_MARGIN = 8


@dataclass(frozen=True, slots=True)
class Person:
    """A member or archive author who can be a choice in a puzzle."""

    voices: tuple[Voice, ...]
    user_id: int  # 0 if unknown
    name: str
    """Empty for a member until the front end supplies the display name."""


@dataclass(frozen=True, slots=True)
class Puzzle:
    """A generated `text` in the voice of `choices[answer_index]`."""

    text: str
    choices: Sequence[Person]
    answer_index: int


def sample_people(
    snapshot: Snapshot,
    archive: Voice | None,
    audience: Audience | None,
    excluded_user_ids: Container[int],
    rng: Random,
) -> list[Person]:
    """Return the candidate choices: members and then authors, or only the authors of `archive` if given.

    Each group is in random order, with similar post counts first, so callers take a prefix. People in
    `excluded_user_ids` or with a blocked name are omitted.
    """
    archive_voices = (archive,) if archive else ()
    (scope,) = resolve_voices(snapshot, archive_voices, audience)
    post_counts: Counter[int | str] = Counter()
    contributions: defaultdict[int | str, list[Contribution]] = defaultdict(list)
    for contribution in snapshot.authors.find_active_contributions(
        [source.id for source in scope.sources], MIN_POST_COUNT
    ):
        key = contribution.user_id if contribution.user_id and not archive else contribution.name.casefold()
        post_counts[key] += contribution.post_count
        contributions[key].append(contribution)

    def sample_keys(key_type: type) -> list[int | str]:
        keys = [key for key in post_counts if key and isinstance(key, key_type)]
        keys = sorted(keys, key=lambda key: -post_counts[key])[:_MAX_PERSON_COUNT]
        keys = [
            key
            for key in keys
            if not any(contribution.user_id in excluded_user_ids for contribution in contributions[key])
        ]
        # Prefer similar post counts: otherwise the most active choice is predictably the answer.
        counts = [post_counts[key] for key in keys]
        target_count = rng.choices(counts, weights=counts)[0] if keys else 1
        return sorted(keys, key=lambda key: abs(log(post_counts[key] / target_count)) + rng.random())

    members = [
        Person((Voice(VoiceKind.MEMBER, int(user_id)),), int(user_id), "") for user_id in sample_keys(int)
    ]
    # Authors in this guild's own exports are members, who may have left or been renamed.
    guild_source_ids = {
        source.id for source in scope.sources if audience and source.guild_id == audience.guild_id
    }
    authors = [
        Person(
            (Voice.from_author(contribution.name), *archive_voices),
            contribution.user_id,
            ""
            if contribution.user_id and contribution.source_id in guild_source_ids
            else sanitize_name(contribution.name),
        )
        for contribution in (contributions[name][0] for name in sample_keys(str))
        if not snapshot.blocklist.matches_text(contribution.name)
    ]
    return members + authors


def generate_puzzle(
    snapshot: Snapshot,
    choices: Sequence[Person],
    audience: Audience | None,
    rng: Random,
    usable_emoji_ids: Collection[int] | None = None,
) -> Puzzle:
    """Generate posts in the voices of `choices`, and return a puzzle for one of the most distinctive.

    The choices are shuffled. Raises `NothingNewError` if no usable post can be generated.
    """
    choices = rng.sample(choices, len(choices))
    scopes = [resolve_voices(snapshot, person.voices, audience)[0] for person in choices]
    model = _AuthorshipModel(snapshot, scopes)

    def generate_typical_post(person_index: int) -> str | None:
        """Return the most distinctive of the best candidates from one search on the person's keywords."""
        generator = PostGenerator(snapshot, PostRequest(), [scopes[person_index]], rng, usable_emoji_ids)
        keywords = model.rank_keywords(person_index)
        keywords = rng.sample(keywords, min(len(keywords), _TOPIC_WORD_COUNT))
        for topic in (find_any_word_topic(snapshot, generator.corpora, keywords), None):
            margins = {}
            for candidate in islice(generator.iter_candidates(topic, None), _CANDIDATE_COUNT):
                texts = snapshot.words.get_texts(candidate.token_ids)
                text = join_words([texts[token_id] for token_id in candidate.token_ids])
                # A choice's name in the post would reveal the answer or eliminate that choice.
                if not any(contains_phrase(text, person.name) for person in choices):
                    margins[candidate.token_ids] = model.compute_margin(text, person_index), candidate
            ranked = sorted(margins.values(), key=lambda entry: -entry[0])
            if selected_text := generator.select_text(candidate for _, candidate in ranked):
                return selected_text
        return None

    candidates: list[tuple[float, str, int]] = []
    for answer_index in rng.sample(range(len(choices)), len(choices)):
        if text := generate_typical_post(answer_index):
            candidates.append((model.compute_margin(text, answer_index), text, answer_index))
        # Always skip one person, so that the most distinctive one is not the answer every time.
        if candidates and (max(candidates)[0] >= _TARGET_MARGIN or len(candidates) == len(choices) - 1):
            break
    if not candidates:
        raise NothingNewError
    # Sample by softmax: with argmax, a person who always ranks a close second would never be selected.
    _, text, answer_index = rng.choices(
        candidates, [exp(3 * (margin - max(candidates)[0])) for margin, _, _ in candidates]
    )[0]
    return Puzzle(text, choices, answer_index)


class _AuthorshipModel:
    """A naive Bayes model of `scopes`, from the number of each person's posts that contain each word."""

    def __init__(self, snapshot: Snapshot, scopes: Sequence[VoiceScope]) -> None:
        samples = [snapshot.posts.sample_contributions(scope.contributions, _SAMPLE_SIZE) for scope in scopes]
        token_ids = sort_distinct(np.concatenate([sample.token_ids for sample in samples]))
        keys = snapshot.words.get_base_keys(token_ids.tolist())
        self._keys, columns = np.unique(
            [keys[token_id] for token_id in token_ids.tolist()], return_inverse=True
        )
        width = len(self._keys)
        self._frequencies = np.zeros((len(samples), width))
        for row, sample in zip(self._frequencies, samples, strict=True):
            post_indexes = np.repeat(np.arange(len(sample.lengths)), sample.lengths)
            distinct_pairs = sort_distinct(
                post_indexes * width + columns[np.searchsorted(token_ids, sample.token_ids)]
            )
            row += np.bincount(distinct_pairs % width, minlength=width)
        self._log_odds = [self._compute_log_odds(person_index) for person_index in range(len(samples))]

    def rank_keywords(self, person_index: int) -> list[int]:
        """Return the base keys of words that are frequent for `person_index` and rare for all the others."""
        scores = self._log_odds[person_index].min(axis=0) * np.log1p(self._frequencies[person_index])
        keys: list[int] = self._keys[np.argsort(-scores)[:_KEYWORD_COUNT]].tolist()
        return keys

    def compute_margin(self, text: str, person_index: int) -> float:
        """Return the log-odds that `person_index` wrote `text`, against the most probable other person."""
        is_in_text = np.isin(self._keys, [compute_base_key(word) for word in tokenize_text(text)])
        return float(self._log_odds[person_index][:, is_in_text].sum(axis=1).min())

    def _compute_log_odds(self, person_index: int) -> NDArray[np.float64]:
        """Return the log-odds for `person_index`, with a row per other person and a column per word."""
        frequencies = self._frequencies + 1
        # Discount one occurrence: every word of a generated post occurs in this person's posts.
        frequencies[person_index] = np.maximum(self._frequencies[person_index], 1)
        log_rates = np.log(frequencies / frequencies.sum(axis=1, keepdims=True))
        log_odds: NDArray[np.float64] = log_rates[person_index] - np.delete(log_rates, person_index, axis=0)
        return log_odds
