"""Time CLI commands and maintenance operations. Runs last, because it modifies the store."""

import asyncio
import csv
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import median

import psutil

from benchmarks.corpus import Corpus, Post
from benchmarks.measure import (
    MB,
    Latency,
    format_duration,
    format_ratio,
    measure_cli,
    print_row,
    print_table_header,
    run_in_subprocess,
)
from benchmarks.posting import GUILD_ID, time_awaitable
from markov.generation.explain import list_successors
from markov.generation.posts import generate_post
from markov.generation.request import PostRequest
from markov.queries.names import NameResolver
from markov.storage import Change, MessageDeletion, MessageUpsert, Store, StoreRegistry

_COMMANDS = (
    *("tweet", "tweet|linux", "tweet|--author|{a}", "tweet|--classic", "reply|how are you?", "talk|{a}|{b}"),
    *("profile|{a}", "chain|the", "stats", "stats|--author|{a}|--author|{b}", "experiment", "archives"),
)
_OPT_OUT_POST_COUNT = 50_000
_GUILD_COUNT = 2_500


def benchmark_cli(small: Corpus, large: Corpus) -> None:
    """Print the median of five whole-process times for each CLI command on both corpora."""

    def time_commands(corpus: Corpus) -> list[str]:
        first_author, second_author = corpus.find_top_authors()
        lines = (
            [*line.format(a=first_author, b=second_author).split("|"), "--server", GUILD_ID]
            for line in _COMMANDS
        )
        return [
            format_duration(median(measure_cli(corpus.data_directory, *line).seconds for _ in range(5)))
            for line in lines
        ]

    print_table_header("The command line", "", f"{small.post_count:,} messages", f"{large.post_count:,}")
    for line, *cells in zip(_COMMANDS, time_commands(small), time_commands(large), strict=True):
        print_row(f"`{line.format(a='A', b='B').replace('|', ' ')}`", *cells)


def benchmark_maintenance(corpus: Corpus) -> None:
    print_table_header(f"Maintenance, at {corpus.post_count:,} messages", "", "Time")
    sample = corpus.sample_posts(200_000)

    def time_command(name: str, *arguments: object) -> None:
        print_row(
            name,
            format_duration(measure_cli(corpus.data_directory, *arguments, "--server", GUILD_ID).seconds),
        )

    time_command("`markov-bot check`", "check")
    time_command("`markov-bot backup`", "backup", corpus.directory / "backup")
    time_command("`markov-bot restore`", "restore", corpus.directory / "backup")
    time_command("`markov-bot export`", "export")
    updated_path = shutil.copy(corpus.csv_path, corpus.directory / "newer.csv")
    with Path(updated_path).open("a", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows((author, f"{text} again") for author, text in sample[:1000])
    time_command(
        "`markov-bot feed` of the same archive with 1,000 more posts", "feed", updated_path, "--name", "posts"
    )
    run_in_subprocess(_benchmark_store, corpus.data_directory, sample)
    time_command("`markov-bot unfeed`", "unfeed", "posts")
    run_in_subprocess(_benchmark_many_guilds, corpus.directory / "servers", sample)


def _make_message(index: int, post: Post, channel_id: int = 1, user_id: int | None = None) -> MessageUpsert:
    return MessageUpsert(
        10**17 + index, channel_id, channel_id, user_id or 1 + hash(post[0]) % 10**6, post[1]
    )


async def _commit_changes(store: Store, changes: Sequence[Change]) -> None:
    for start in range(0, len(changes), 5000):
        await store.apply(*changes[start : start + 5000])


def _benchmark_store(data_directory: Path, sample: Sequence[Post]) -> None:
    async def run_benchmark() -> None:
        async with StoreRegistry(data_directory) as stores:
            store = stores[GUILD_ID]
            for name, word in (("`!chain`", None), ("`!chain the`", "the")):
                print_row(
                    f"{name}, first time",
                    format_duration(
                        await time_awaitable(store.read(list_successors, word, (), None, limit=10))
                    ),
                )
            print_row(
                "Autocomplete of authors",
                format_duration(
                    await time_awaitable(
                        store.read(
                            lambda snapshot: NameResolver(snapshot, None).search_names(
                                "1", 25, include_archives=True
                            )
                        )
                    )
                ),
            )
            messages = [_make_message(index, post) for index, post in enumerate(sample[:500])]
            insert_seconds = median(
                [await time_awaitable(_commit_changes(store, [message])) for message in messages]
            )
            delete_seconds = median(
                [
                    await time_awaitable(_commit_changes(store, [MessageDeletion([message.id])]))
                    for message in messages
                ]
            )
            print_row("Learning one message, committed", format_duration(insert_seconds))
            cost_ratio = format_ratio(delete_seconds / insert_seconds, maximum=3)
            print_row("Deleting one message, committed", f"{format_duration(delete_seconds)}, {cost_ratio}")

            member_posts = sample[-_OPT_OUT_POST_COUNT:]
            await _commit_changes(
                store,
                [_make_message(index, post, user_id=10**7) for index, post in enumerate(member_posts, 10**6)],
            )
            seconds = await time_awaitable(store.opt_out(10**7, 0))
            print_row(f"`!optout` of a member with {len(member_posts):,} messages", format_duration(seconds))

    asyncio.run(run_benchmark())


def _benchmark_many_guilds(data_directory: Path, sample: Sequence[Post]) -> None:
    async def run_benchmark() -> None:
        process, rng, peaks = psutil.Process(), Random(1), Counter[str]()
        async with StoreRegistry(data_directory) as stores:
            messages = [_make_message(index, post) for index, post in enumerate(rng.sample(sample, 80))]
            await _commit_changes(stores[1], messages)
        for guild_id in range(2, _GUILD_COUNT + 1):
            shutil.copy(stores[1].path, stores[guild_id].path)
        before, seconds = process.memory_info().rss, []
        async with StoreRegistry(data_directory) as stores:
            for guild_id in rng.choices(range(1, _GUILD_COUNT + 1), k=_GUILD_COUNT):
                seconds.append(
                    await time_awaitable(stores[guild_id].read(generate_post, PostRequest(), None, rng))
                )
                rss_growth = process.memory_info().rss - before
                peaks |= Counter(memory=rss_growth, threads=process.num_threads(), files=process.num_fds())
        print_row(
            f"A post from a random one of {_GUILD_COUNT:,} small servers, median / p99",
            f"{Latency.from_samples(seconds)}; +{peaks['memory'] / MB:.0f} MB, {peaks['threads']} threads, "
            f"{peaks['files']} open files",
        )

    asyncio.run(run_benchmark())
