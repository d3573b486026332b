"""Write blind rating files of posts, aggregate the judges' ratings, and fit the score to them.

python -m benchmarks.ratings sample RATING_FILE KEY_FILE FILE... [--training] [--extra LINES.jsonl]
python -m benchmarks.ratings aggregate KEY_FILE RATINGS...
python -m benchmarks.ratings fit KEY_FILE RATINGS...

A rating file has a number and a text on each line. Ratings have that number, sense and fun.
docs/posts.md has the rubric.
"""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import click
import numpy as np

import markov
from benchmarks.baselines import build_markovify_model
from benchmarks.corpus import read_posts
from benchmarks.measure import print_row, print_table_header
from markov.generation.features import FeatureExtractor, Features, FloatArray
from markov.generation.rendering import strip_unmatched_brackets
from markov.generation.scoring import WEIGHTS, compute_log_odds, compute_scores
from markov.generation.splice import Splices
from markov.text.segment import join_words
from markov.text.tokenize import tokenize_posts

_PARTIAL_SENSE_TARGET = 0.1
"""The target of a sense rating of 1 in a fit, where a rating of 2 is 1."""
EXISTING_FILE = click.Path(exists=True, path_type=Path)


@dataclass(frozen=True)
class Line:
    corpus: str
    system: str
    text: str
    # The rest is for training. `words` keep the unmatched brackets that `text` has lost.
    words: list[str] = field(default_factory=list)
    prefix_length: int = 0
    features: dict[str, float] = field(default_factory=dict)


class Rating(NamedTuple):
    line: Line
    sense: int
    fun: int


@click.group()
def main() -> None:
    """Judge whether posts make sense and are fun."""


@main.command("sample")
@click.argument("rating_file", type=Path)
@click.argument("key_file", type=Path)
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--count", default=100, help="Lines for each file and system.")
@click.option("--training", is_flag=True, help="Sample candidates with their features, for `fit`.")
@click.option("--extra", type=EXISTING_FILE, help="JSON Lines of corpus, system and text to mix in.")
@click.option("--seed", default=1)
def write_rating_file(
    rating_file: Path,
    key_file: Path,
    files: Sequence[Path],
    count: int,
    training: bool,
    extra: Path | None,
    seed: int,
) -> None:
    """Shuffle lines of every system for FILES, which may be anything that `markov-bot feed` reads."""
    random.seed(seed)
    lines = _read_lines(extra) if extra else []
    for file in files:
        with TemporaryDirectory() as directory, markov.open(Path(directory, "store"), seed=seed) as chain:
            chain.feed(file)
            texts = [
                join_words(words) for words in tokenize_posts(text for _, text in read_posts([file])) if words
            ]
            iter_lines = _iter_training_lines if training else _iter_evaluation_lines
            lines += (Line(file.name, *line) for line in iter_lines(chain, texts, count))
    random.shuffle(lines)
    rating_file.write_text(
        "".join(f"{number}\t{line.text}\n" for number, line in enumerate(lines, 1)), "utf-8"
    )
    key_file.write_text("".join(json.dumps(asdict(line)) + "\n" for line in lines), "utf-8")


@main.command("aggregate")
@click.argument("key_file", type=EXISTING_FILE)
@click.argument("rating_files", nargs=-1, required=True, type=EXISTING_FILE)
def aggregate_ratings(key_file: Path, rating_files: Sequence[Path]) -> None:
    """Print the fractions of ratings that make sense and are fun."""
    groups = defaultdict(list)
    for line, sense, fun in read_ratings(key_file, rating_files):
        for corpus in (line.corpus, "all"):
            groups[corpus, line.system].append((sense == 2, fun, len(line.text.split())))
    print_table_header(
        "Model-labelled ratings", "Corpus", "System", "Ratings", "Sense", "Fun", "Median words"
    )
    for group, rows in sorted(groups.items()):
        sense, fun, lengths = zip(*rows, strict=True)
        print_row(*group, len(rows), f"{fmean(sense):.0%}", f"{fmean(fun):.0%}", median(lengths))


@main.command("fit")
@click.argument("key_file", type=EXISTING_FILE)
@click.argument("rating_files", nargs=-1, required=True, type=EXISTING_FILE)
def fit_weights(key_file: Path, rating_files: Sequence[Path]) -> None:
    """Print weights for markov/generation/scoring.py. Evaluate them on other text."""
    ratings = read_ratings(key_file, rating_files)
    lines = [rating.line for rating in ratings]
    features = np.array([[line.features[name] for name in WEIGHTS] for line in lines])
    # Scaled by its own deviation, a flag that is nearly always false would escape the ridge penalty.
    scales = np.where(np.isin(features, (0, 1)).all(axis=0), 0.5, features.std(axis=0))
    corpora = np.array([line.corpus for line in lines])
    indicators = corpora[:, None] == np.unique(corpora)
    inputs = np.hstack(((features - features.mean(axis=0)) / scales, indicators))
    fitted = np.column_stack([_fit_logistic(inputs, target, len(WEIGHTS)) for target in get_targets(ratings)])
    weights = fitted[: len(WEIGHTS)] / scales[:, None]
    intercepts = indicators.mean(axis=0) @ fitted[len(WEIGHTS) :] - features.mean(axis=0) @ weights
    print(f"INTERCEPTS = {tuple(intercepts.round(2).tolist())}")
    for name, pair in zip(WEIGHTS, weights.round(2).tolist(), strict=True):
        print(f'    "{name}": {tuple(pair)},')


def get_targets(ratings: Sequence[Rating]) -> FloatArray:
    """Return a row of the probabilities of sense that a model should give `ratings`, and a row for fun."""
    return np.array([((0, _PARTIAL_SENSE_TARGET, 1)[sense], fun) for _, sense, fun in ratings], float).T


def sample_topics(texts: Sequence[str], count: int) -> list[str]:
    """Sample words by frequency, from those that are no stop words and occur at least three times."""
    frequencies = Counter(word for text in texts for word in text.lower().split())
    max_frequency = frequencies.total() / 1500
    words = [word for word in frequencies.elements() if word.isalpha() and len(word) > 3]
    if not (topics := [word for word in words if 3 <= frequencies[word] < max_frequency]):
        raise click.UsageError(f"A file of {frequencies.total():,} words is too small to sample topics from.")
    return random.choices(topics, k=count)


def _iter_evaluation_lines(
    chain: markov.Chain, texts: Sequence[str], count: int
) -> Iterator[tuple[str, str]]:
    """Yield a system and a text. Openings are the first two words of random posts."""
    long_texts = [text for text in texts if 7 <= len(text.split()) <= 29]
    model = build_markovify_model("\n".join(texts))
    yield from (("plain", chain.post()) for _ in range(count))
    yield from (("topic", chain.post(topic)) for topic in sample_topics(texts, count // 2))
    for text in random.sample(long_texts, count // 2):
        yield "start", chain.post(start=" ".join(text.split()[:2]))
    baseline_posts = (model.make_short_sentence(280, tries=100) for _ in range(count // 3))
    yield from (("markovify", text) for text in baseline_posts if text)
    yield from (("real", text) for text in random.sample(long_texts, count // 3))


def _iter_training_lines(
    chain: markov.Chain, texts: Sequence[str], count: int
) -> Iterator[tuple[str, str, list[str], int, dict[str, float]]]:
    """Yield shortlisted splices with their features, the better ones more often. A third have a topic."""
    extract_text_features, lines = FeatureExtractor.extract_text_features, []

    def record_shortlist(extractor: FeatureExtractor, splices: Splices) -> Features:
        text_features = extract_text_features(extractor, splices)
        features = {**extractor.extract_quick_features(splices), **text_features}
        log_odds = compute_log_odds(features) + extractor.compute_corrections(splices)
        ranking = np.argsort(-compute_scores(log_odds))
        for _ in range(len(splices) // 10):
            index = ranking[int(random.random() ** 2 * len(ranking))]
            token_ids = splices.pool.token_ids[splices.get_positions()[index]]
            words = extractor._decode_tokens(token_ids[token_ids > 0].tolist())  # noqa: SLF001
            values = {name: float(column[index]) for name, column in features.items()}
            text = join_words(strip_unmatched_brackets(words))
            lines.append(("training", text, words, int(splices.prefix_lengths[index]), values))
        return text_features

    topics = sample_topics(texts, count)
    with patch.object(FeatureExtractor, "extract_text_features", record_shortlist):
        while len(lines) < count:
            chain.post(topics.pop() if len(lines) < count // 3 else "")
    yield from lines


def _fit_logistic(inputs: FloatArray, targets: FloatArray, penalized_count: int) -> FloatArray:
    """Fit by Newton's method, with a ridge penalty on the first `penalized_count` columns of `inputs`."""
    weights = np.zeros(inputs.shape[1])
    penalty = np.diag(np.where(np.arange(len(weights)) < penalized_count, 40, 0.01))
    for _ in range(10):
        probabilities = 1 / (1 + np.exp(-inputs @ weights))
        hessian = inputs.T * (probabilities * (1 - probabilities)) @ inputs + penalty
        weights += np.linalg.solve(hessian, inputs.T @ (targets - probabilities) - penalty @ weights)
    return weights


def _read_lines(file: Path) -> list[Line]:
    return [Line(**json.loads(text)) for text in file.read_text("utf-8").splitlines()]


def read_ratings(key_file: Path, rating_files: Sequence[Path]) -> list[Rating]:
    lines = _read_lines(key_file)
    rows = (
        row.split() for file in rating_files for row in file.read_text("utf-8").splitlines() if row.strip()
    )
    return [Rating(lines[int(number) - 1], int(sense), int(fun)) for number, sense, fun in rows]


if __name__ == "__main__":
    main()
