"""Benchmark corpora of a given size, each written as CSV, JSON Lines and plain text."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from random import Random

import numpy as np

from markov.archives import Archive
from markov.text.tokenize import index_distinct

type Post = tuple[str, str]  # Author and text.


@dataclass(frozen=True)
class Corpus:
    directory: Path
    post_count: int

    @property
    def csv_path(self) -> Path:
        return self.directory / "posts.csv"

    @property
    def jsonl_path(self) -> Path:
        return self.directory / "posts.jsonl"

    @property
    def paths_by_format(self) -> dict[str, Path]:
        return {"CSV": self.csv_path, "JSON Lines": self.jsonl_path, "plain text": self.text_path}

    @property
    def text_path(self) -> Path:
        return self.directory / "posts.txt"

    @property
    def data_directory(self) -> Path:
        return self.directory / "data"

    @property
    def model_path(self) -> Path:
        return self.directory / "markovify.json"

    def find_top_authors(self) -> list[str]:
        """Return the names of the two most frequent authors in a sample."""
        return [name for name, _ in Counter(author for author, _ in self.sample_posts(20_000)).most_common(2)]

    def sample_posts(self, size: int) -> list[Post]:
        """Return up to `size` (author, text) pairs, sampled with a fixed seed, in file order."""
        selected_indexes = set(Random(1).sample(range(self.post_count), min(size, self.post_count)))
        with self.csv_path.open(encoding="utf-8", newline="") as file:
            rows = islice(csv.reader(file), 1, None)
            return [(author, text) for index, (author, text) in enumerate(rows) if index in selected_indexes]


def read_posts(files: Sequence[Path]) -> list[Post]:
    with Archive(files) as archive:
        return [(post.author, post.text) for post in archive if post.text.strip()]


def build_corpora(files: Sequence[Path], sizes: Iterable[int], directory: Path) -> list[Corpus]:
    """Write a corpus of each of `sizes` under `directory`, from the posts of `files`."""
    source_posts = read_posts(files)
    return [_build_corpus(source_posts, size, directory) for size in sizes]


def _build_corpus(source_posts: Sequence[Post], size: int, directory: Path) -> Corpus:
    """Write `size` posts: evenly sampled from `source_posts`, or synthesized if those are too few."""
    posts = (
        (source_posts[n * len(source_posts) // size] for n in range(size))
        if size <= len(source_posts)
        else _synthesize_posts(source_posts)
    )
    corpus = Corpus(directory / str(size), size)
    corpus.directory.mkdir()
    _write_corpus(corpus, islice(posts, size))
    return corpus


def _synthesize_posts(source_posts: Sequence[Post]) -> Iterator[Post]:
    """Yield `source_posts`, then copies with 25% of tokens replaced and new rare words added.

    The vocabulary and the transition count then grow at about the rate of real chat.
    """
    rng = np.random.default_rng(1)
    split = [text.split() for _, text in source_posts]
    words, tokens = index_distinct(chain.from_iterable(split))
    token_texts = np.array(words, object)[tokens]
    is_rare = np.bincount(tokens)[tokens] == 1
    ends = np.cumsum([len(post) for post in split]).tolist()
    yield from source_posts
    for iteration in range(1, 1_000_000):
        variant = token_texts.copy()
        is_invented = is_rare & (rng.random(len(tokens)) < 0.5)
        variant[is_invented] = (
            "".join(chr(97 + int(digit)) for digit in f"{iteration:02}") + variant[is_invented]
        )
        swapped = np.flatnonzero(rng.random(len(tokens)) < 0.25)
        variant[swapped] = variant[rng.integers(len(tokens), size=len(swapped))]
        for (author, _), start, end in zip(source_posts, [0, *ends], ends, strict=False):
            yield author, " ".join(variant[start:end])


def _write_corpus(corpus: Corpus, posts: Iterable[Post]) -> None:
    with (
        corpus.csv_path.open("w", encoding="utf-8", newline="") as table,
        corpus.text_path.open("w", encoding="utf-8") as lines,
        corpus.jsonl_path.open("w", encoding="utf-8") as records,
    ):
        writer = csv.writer(table)
        writer.writerow(("author", "text"))
        for post in posts:
            writer.writerow(post)
            records.write(json.dumps({"author": post[0], "text": post[1]}, ensure_ascii=False) + "\n")
            lines.write(" ".join(post[1].split()) + "\n")
