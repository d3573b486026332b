"""Time requests through `Store.read`, as the bot and the command line make them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

from benchmarks.corpus import Post
from benchmarks.measure import Latency
from markov.errors import MarkovError
from markov.generation.posts import generate_post
from markov.generation.replies.generator import generate_reply
from markov.generation.request import PostRequest
from markov.generation.topics import parse_topic
from markov.queries.summary import get_voice_letter_counts
from markov.queries.voices import Voice
from markov.storage import MessageUpsert, StoreRegistry

GUILD_ID = 1


async def time_awaitable(awaitable: Awaitable[object]) -> float:
    start = time.perf_counter()
    with suppress(MarkovError):  # A failure to generate is also a response, and its time counts.
        await awaitable
    return time.perf_counter() - start


def make_requests(kind: str, sample: Sequence[Post]) -> list[PostRequest]:
    """Build one request of `kind` per post, so that topics and authors follow the corpus frequencies."""
    rng = Random(1)
    kinds: dict[str, Callable[[str, str], PostRequest]] = {
        "plain": lambda author, text: PostRequest(),
        "live": lambda author, text: PostRequest(),
        "topic": lambda author, text: PostRequest(topic=parse_topic(rng.choice(text.split()))),
        "voice": lambda author, text: PostRequest(voices=(Voice.from_author(author),)),
        "classic": lambda author, text: PostRequest(state_size=1),
    }
    return [kinds[kind](*post) for post in sample]


def measure_post_latency(data_directory: Path, kind: str, sample: Sequence[Post]) -> Latency:
    """Return the latency of requests of `kind` on a newly opened store, including the first request.

    The kind `live` learns a message before each plain request, and so changes the store.
    """

    async def run_benchmark() -> Latency:
        rng = Random(1)
        async with StoreRegistry(data_directory) as stores:
            store = stores[GUILD_ID]
            if kind == "reply":
                return Latency.from_samples(
                    [
                        await time_awaitable(store.read(generate_reply, text, PostRequest(), None, rng))
                        for _, text in sample
                    ]
                )
            samples = []
            for message_id, request in enumerate(make_requests(kind, sample), 1):
                if kind == "live":
                    await store.apply(MessageUpsert(message_id, 10, 10, 7, sample[message_id - 1][1]))
                samples.append(await time_awaitable(store.read(generate_post, request, None, rng)))
            return Latency.from_samples(samples)

    return asyncio.run(run_benchmark())


def measure_stats_latency(data_directory: Path) -> Latency:
    async def run_benchmark() -> Latency:
        async with StoreRegistry(data_directory) as stores:
            return Latency.from_samples(
                [
                    await time_awaitable(stores[GUILD_ID].read(get_voice_letter_counts, (), None))
                    for _ in range(5000)
                ]
            )

    return asyncio.run(run_benchmark())
