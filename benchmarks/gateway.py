"""Benchmark the real `markov-bot run` in a subprocess against the fake Discord server."""

import asyncio
import gzip
import shutil
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import psutil
from aiohttp.test_utils import unused_port

from benchmarks.corpus import Corpus
from benchmarks.measure import (
    MB,
    Latency,
    format_duration,
    format_ratio,
    measure_memory,
    print_row,
    print_table_header,
)
from benchmarks.posting import GUILD_ID, time_awaitable
from tests.support.discord_server import BotProcess, Channel, FakeDiscordServer, User

_COMMANDS = (
    *("!tweet", "!tweet linux", "!tweet as {a}", "!tweet classic", "{bot} how are you?", "!talk {a} {b}"),
    *("!profile {a}", "!chain the", "!stats", "!stats as {a} vs {b}", "!experiment"),
    *("!forget matching:the server", "!setup", "!learn status", "!archives", "!schedule every 6h", "!guess"),
)
_CHANNEL_COUNT = 200
_IMPORT_TIMEOUT = 600
_LAST_WORD = "endofbenchmarkflood"


@dataclass(frozen=True)
class _RunningBot:
    discord_server: FakeDiscordServer
    channel: Channel
    process: BotProcess
    store_path: Path
    metrics_port: int

    async def time_command(self, text: str) -> float:
        return await time_awaitable(self.channel.send_and_wait(self.channel.guild.owner, text))


@asynccontextmanager
async def _run_bot(corpus: Corpus | None, channel_count: int = 1) -> AsyncIterator[_RunningBot]:
    """Run the bot in one guild, with a copy of the store of `corpus`, or with no store if it is None."""
    async with FakeDiscordServer() as discord_server:
        discord_server.rate_limits.global_limit = (
            1_000_000,
            1,
        )  # Latencies must not include rate-limit waits.
        guild = discord_server.add_guild("Bench")
        channel, *_ = [guild.add_channel(f"channel{n}") for n in range(channel_count)]
        with TemporaryDirectory() as directory:
            store, port = Path(directory) / f"{guild.id}.sqlite3", unused_port()
            if corpus:
                shutil.copy(corpus.data_directory / f"{GUILD_ID}.sqlite3", store)
            settings = {"DATA_DIR": directory, "COOLDOWN_SECONDS": "0", "METRICS_PORT": str(port)}
            async with BotProcess(discord_server, cwd=directory, env=settings) as process:
                yield _RunningBot(discord_server, channel, process, store, port)


async def benchmark_commands(small: Corpus, large: Corpus) -> None:
    """Print each command's round-trip time, including its chart: the median of nine after a warm-up."""
    columns = [
        await _time_commands(corpus, channel_count)
        for corpus, channel_count in ((small, 1), (large, 1), (small, _CHANNEL_COUNT))
    ]
    print_table_header(
        "Commands through Discord",
        "",
        f"{small.post_count:,} messages",
        f"{large.post_count:,}",
        f"{_CHANNEL_COUNT} channels",
    )
    for command in _COMMANDS:
        print_row(
            f"`{command.format(a='A', b='B', bot='@bot')}`",
            *(format_duration(column[command]) for column in columns),
        )


async def _time_commands(corpus: Corpus, channel_count: int) -> dict[str, float]:
    sample, (first_author, second_author) = corpus.sample_posts(20_000), corpus.find_top_authors()
    async with _run_bot(corpus, channel_count) as bot:
        guild, seconds = bot.channel.guild, {}
        if channel_count > 1:
            await bot.time_command("!learn on all")
            members = [guild.add_member(f"member{n}") for n in range(19)]
            for number, (_, text) in enumerate(post for post in sample if post[1][0].isalpha()):
                guild.channels[number % channel_count].send_message(members[number % len(members)], text)
            await bot.time_command("!block nothing")  # It waits for the messages to be written.
        for command in _COMMANDS:
            times = []
            for number in range(10):
                if command == "!guess":  # A channel has one round at a time.
                    bot = replace(bot, channel=guild.add_channel(f"game{number}"))
                times.append(
                    await bot.time_command(
                        command.format(a=first_author, b=second_author, bot=bot.discord_server.bot.mention)
                    )
                )
            seconds[command] = median(times[1:])
        return seconds


async def benchmark_memory(corpus: Corpus, markovify_seconds: float) -> None:
    """Print the import time and memory of a new bot that draws a chart, imports `corpus` and posts."""
    print_table_header(
        f"The bot with its workers, fed {corpus.post_count:,} messages",
        "`!feed` of",
        "Time",
        "Against markovify",
        "Peak PSS",
        "A minute later",
    )
    compressed = gzip.compress(corpus.csv_path.read_bytes(), 6)
    async with _run_bot(None) as bot:
        process, peak = psutil.Process(bot.process.pid), 0

        async def track_peak_memory() -> None:
            nonlocal peak
            while True:
                peak = max(peak, await asyncio.to_thread(measure_memory, process))
                await asyncio.sleep(0.1)

        tracker = asyncio.create_task(track_peak_memory())
        await bot.time_command("!stats To be or not to be")
        bot.channel.send_message(bot.channel.guild.owner, "!feed", files={"posts.csv.gz": compressed})
        seconds = await time_awaitable(
            bot.discord_server.wait_for_reply("): learned", timeout=_IMPORT_TIMEOUT)
        )
        for command in ("!tweet", f"{bot.discord_server.bot.mention} how are you?") * 500 + ("!stats",):
            await bot.time_command(command)
        await asyncio.sleep(60)
        tracker.cancel()
        speedup = format_ratio(markovify_seconds / seconds, minimum=2.5)
        print_row(
            "A gzipped CSV",
            format_duration(seconds),
            speedup,
            _format_memory(peak, 200),
            _format_memory(measure_memory(process), 100),
        )


def _format_memory(byte_count: int, max_megabytes: int) -> str:
    return f"**{byte_count / MB:.0f} MB** (≤ {max_megabytes}{', MISSED' * (byte_count > max_megabytes * MB)})"


async def benchmark_load(corpus: Corpus) -> None:
    print_table_header(f"Under load, at {corpus.post_count:,} messages", "", "Measured", "Against (target)")
    async with _run_bot(corpus) as bot:
        discord_server, channel, guild = bot.discord_server, bot.channel, bot.channel.guild
        idle_latency = Latency.from_samples([await bot.time_command("!tweet") for _ in range(2_000)])
        print_row("`!tweet` round trip, median / p99", idle_latency, "")
        await _benchmark_during_import(
            discord_server, channel, guild.owner, corpus, idle_latency, bot.metrics_port
        )

        await bot.time_command("!learn on")
        members = [guild.add_member(f"member{n}") for n in range(100)]
        texts = [*[text for _, text in corpus.sample_posts(60_000) if text[0].isalpha()][:49_999], _LAST_WORD]
        flood = discord_server.flood_channel(channel, members, texts)
        rate = len(texts) / await time_awaitable(_wait_until_stored(flood, bot.store_path, _LAST_WORD))
        print_row(f"Live learning of {len(texts):,} messages, committed", f"{rate:,.0f}/s", "")


async def _benchmark_during_import(
    discord_server: FakeDiscordServer,
    channel: Channel,
    admin: User,
    corpus: Corpus,
    idle_latency: Latency,
    port: int,
) -> None:
    other = channel.guild.add_channel("uploads")
    other.send_message(
        admin, "!feed second", files={"posts.csv.gz": gzip.compress(corpus.csv_path.read_bytes(), 6)}
    )
    import_task = asyncio.ensure_future(
        time_awaitable(discord_server.wait_for_reply("(csv): learned", timeout=_IMPORT_TIMEOUT))
    )

    async def time_tweets() -> list[float]:
        seconds = []
        while not import_task.done():
            seconds.append(await time_awaitable(channel.send_and_wait(admin, "!tweet")))
            await asyncio.sleep(0.02)
        return seconds

    async def time_health_checks() -> list[float]:
        """Poll /healthz. A blocked event loop delays at least one response by the same duration."""
        seconds = []
        async with aiohttp.ClientSession() as session:
            while not import_task.done():
                start = time.perf_counter()
                async with session.get(f"http://127.0.0.1:{port}/healthz"):
                    seconds.append(time.perf_counter() - start)
                await asyncio.sleep(0.005)
        return seconds

    seconds, delays = await asyncio.gather(time_tweets(), time_health_checks())
    loaded_latency = Latency.from_samples(seconds)
    print_row(f"`!feed` of {corpus.post_count:,} more", format_duration(await import_task), "")
    print_row(
        "`!tweet` meanwhile, median / p99",
        loaded_latency,
        f"{format_ratio(loaded_latency.p99 / idle_latency.p99, maximum=5)} the idle p99",
    )
    print_row(
        "Slowest `/healthz` meanwhile",
        format_duration(max(delays)),
        f"(< 50 ms{', MISSED' * (max(delays) >= 0.05)})",
    )


async def _wait_until_stored(awaitable: Awaitable[None], store: Path, word: str) -> None:
    """Await `awaitable`, then poll until the new `word` is in `store`."""
    with closing(sqlite3.connect(store)) as connection:
        (last_id,) = connection.execute("SELECT max(id) FROM words").fetchone()
        query = "SELECT 1 FROM words WHERE id > ? AND text = ?"
        async with asyncio.timeout(_IMPORT_TIMEOUT):
            await awaitable
            while not connection.execute(query, (last_id, word)).fetchone():  # noqa: ASYNC110
                await asyncio.sleep(0.01)
