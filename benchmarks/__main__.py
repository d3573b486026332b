"""`make bench`: compare markov-bot with markovify, and print Markdown tables."""

import asyncio
import os
import platform
import sqlite3
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import comparison, encryption, gateway, letters, maintenance, quality, readers, search
from benchmarks.corpus import Corpus, build_corpora, read_posts
from benchmarks.measure import run_in_subprocess

_PARTS = (
    "peers",
    "search",
    "footprint",
    "discord",
    "maintenance",
    "encryption",
    "quality",
    "letters",
    "readers",
)
_QUALITY_SAMPLE_SIZE = 50_000


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--sizes", default="4000,100000,450000,1000000", show_default=True, help="Numbers of messages.")
@click.option("--only", "parts", type=click.Choice(_PARTS), multiple=True, default=_PARTS, help="Repeatable.")
@click.option("--tweets", type=click.Path(exists=True, path_type=Path), help="A second corpus, for quality.")
@click.option("--runs", "run_count", default=1, show_default=True, help="Runs of each import.")
def main(
    files: tuple[Path, ...], sizes: str, parts: tuple[str, ...], tweets: Path | None, run_count: int
) -> None:
    """Benchmark on FILES, which may be anything that `markov-bot feed` reads.

    markovify is skipped above a million messages: it would need over 20 GB at ten million.
    """
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}")
    if {"peers", "search", "footprint", "discord", "maintenance"} & set(parts):
        with TemporaryDirectory() as directory:
            _run_speed_benchmarks(
                files, sorted(map(int, sizes.split(","))), parts, Path(directory), run_count
            )
    if "encryption" in parts:
        texts = [text for _, text in read_posts(files[:1])[:_QUALITY_SAMPLE_SIZE] if text[0].isalpha()]
        asyncio.run(encryption.benchmark_encryption(texts))
    chat_texts = [text for _, text in read_posts(files)] if {"quality", "letters"} & set(parts) else []
    if "quality" in parts:
        corpora = {"Chat": chat_texts[-_QUALITY_SAMPLE_SIZE:]}
        if tweets:
            texts = [text for _, text in read_posts([tweets])]
            corpora = {"Tweets": texts, **corpora, "200 tweets": texts[:200], "10 tweets": texts[:10]}
        quality.benchmark_quality(corpora)
    if "letters" in parts:
        letters.benchmark_letters("\n".join(chat_texts[:_QUALITY_SAMPLE_SIZE]))
    if "readers" in parts:
        readers.benchmark_readers()


def _run_speed_benchmarks(
    files: tuple[Path, ...], sizes: list[int], parts: tuple[str, ...], directory: Path, run_count: int
) -> None:
    corpora = run_in_subprocess(build_corpora, files, sizes, directory)
    small = corpora[0]
    large = next(
        (corpus for corpus in reversed(corpora) if corpus.post_count <= comparison.LARGE_POST_COUNT), small
    )
    if "peers" in parts:
        markovify_seconds = _compare_corpora(corpora, large, run_count)
    else:
        for corpus in {small, large}:
            comparison.import_corpus(corpus)
        markovify_seconds = comparison.measure_markovify_build(large).seconds if "footprint" in parts else 0.0
    if "search" in parts:
        search.benchmark_search(large)
    if "footprint" in parts:
        asyncio.run(gateway.benchmark_memory(large, markovify_seconds))
    if "discord" in parts:
        asyncio.run(gateway.benchmark_commands(small, large))
        asyncio.run(gateway.benchmark_load(large))
    if "maintenance" in parts:
        maintenance.benchmark_cli(small, large)
        maintenance.benchmark_maintenance(large)


def _compare_corpora(corpora: list[Corpus], large: Corpus, run_count: int) -> float:
    """Print the tables of the part `peers`, and return markovify's build time for `large` in seconds."""
    results, markovify_seconds = {}, 0.0
    for corpus in corpora:
        results[corpus] = comparison.measure_corpus(corpus, run_count)
        if corpus.post_count <= comparison.LARGE_POST_COUNT:
            markovify_seconds = comparison.compare_with_markovify(results[corpus], run_count)
    if corpora[-1] != large:
        comparison.report_scaling(results[corpora[0]], results[large], results[corpora[-1]])
    return markovify_seconds


if __name__ == "__main__":
    main()
