"""Compare markov-bot with markovify, and with itself at other corpus sizes."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import baselines
from benchmarks.corpus import Corpus
from benchmarks.measure import (
    MARKOV_BOT_PATH,
    MB,
    Latency,
    ProcessUsage,
    format_duration,
    format_ratio,
    measure_baseline,
    measure_cli,
    measure_process,
    print_row,
    print_table_header,
    run_in_subprocess,
)
from benchmarks.posting import GUILD_ID, measure_post_latency, measure_stats_latency

LARGE_POST_COUNT = 1_000_000
# The minimum speedups over markovify, by post count.
_IMPORT_TARGETS = {100_000: 2.0, LARGE_POST_COUNT: 2.5}
_POST_TARGETS = {100_000: 3.0, 450_000: 10.0, LARGE_POST_COUNT: 20.0}
_LIBRARY_IMPORT = """
import os, sys, markov
with markov.open(os.environ["DATA_DIR"] + "/store") as chain:
    chain.feed(sys.argv[1])
"""
_COLD_CACHE_LABEL = "plain, file not read beforehand"


@dataclass(frozen=True)
class Measurements:
    corpus: Corpus
    import_usage: ProcessUsage
    disk_bytes: int
    startup_seconds: float
    post_latencies: dict[str, Latency]
    stats_latency: Latency


def import_corpus(corpus: Corpus) -> ProcessUsage:
    """Replace the store of `corpus` with a new import of its CSV file."""
    shutil.rmtree(corpus.data_directory, ignore_errors=True)
    return measure_cli(corpus.data_directory, "feed", corpus.csv_path, "--server", GUILD_ID)


def measure_corpus(corpus: Corpus, run_count: int) -> Measurements:
    def measure_posts(kind: str) -> Latency:
        _warm_page_cache(corpus.data_directory)
        return run_in_subprocess(measure_post_latency, corpus.data_directory, kind, sample)

    sample = corpus.sample_posts(1000)
    import_usage = _measure_median(
        partial(import_corpus, corpus), run_count if corpus.post_count <= LARGE_POST_COUNT else 1
    )
    cold_latency = run_in_subprocess(measure_post_latency, corpus.data_directory, "plain", sample)
    with TemporaryDirectory(dir=corpus.directory) as copy:
        shutil.copytree(corpus.data_directory, copy, dirs_exist_ok=True)
        live_latency = run_in_subprocess(measure_post_latency, Path(copy), "live", sample)
    return Measurements(
        corpus,
        import_usage,
        sum(file.stat().st_size for file in corpus.data_directory.iterdir()),
        median(measure_cli(corpus.data_directory, "tweet", "--server", GUILD_ID).seconds for _ in range(5)),
        {kind: measure_posts(kind) for kind in ("plain", "topic", "voice", "classic", "reply")}
        | {_COLD_CACHE_LABEL: cold_latency, "live": live_latency},
        run_in_subprocess(measure_stats_latency, corpus.data_directory),
    )


def _measure_median(measure_run: Callable[[], ProcessUsage], run_count: int) -> ProcessUsage:
    runs = sorted((measure_run() for _ in range(run_count)), key=lambda run: run.seconds)
    return runs[len(runs) // 2]


def _warm_page_cache(directory: Path) -> None:
    """Read every file in `directory`. A long import may have evicted parts from the page cache."""
    for path in directory.iterdir():
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass


def _import_into_new_store(corpus: Corpus, file: Path) -> ProcessUsage:
    with TemporaryDirectory(dir=corpus.directory) as data:
        return measure_cli(Path(data), "feed", file, "--server", GUILD_ID)


def measure_markovify_build(corpus: Corpus) -> ProcessUsage:
    return measure_baseline("build", corpus.text_path, corpus.model_path)


def compare_with_markovify(measurements: Measurements, run_count: int) -> float:
    """Print the comparison, and return the seconds that markovify takes to build its model."""
    corpus = measurements.corpus
    build = _measure_median(partial(measure_markovify_build, corpus), run_count)
    start = measure_baseline("posts", corpus.model_path, 1).seconds
    baseline_latency = Latency.from_samples(
        run_in_subprocess(baselines.time_markovify_posts, corpus.model_path, 300)
    )
    disk, plain_latency = corpus.model_path.stat().st_size, measurements.post_latencies["plain"]

    def get_target(target: float) -> float | None:
        return target if corpus.post_count >= LARGE_POST_COUNT else None

    print_table_header(f"{corpus.post_count:,} messages", "", "markov-bot", "markovify", "Ratio (target)")
    import_usages = {
        name: measurements.import_usage
        if file == corpus.csv_path
        else _measure_median(partial(_import_into_new_store, corpus, file), run_count)
        for name, file in corpus.paths_by_format.items()
    }
    for name, import_usage in import_usages.items():
        speedup = format_ratio(
            build.seconds / import_usage.seconds, minimum=_IMPORT_TARGETS.get(corpus.post_count)
        )
        print_row(
            f"Feed {name}, whole process",
            format_duration(import_usage.seconds),
            format_duration(build.seconds),
            speedup,
        )
    for name, command in {
        "through a pipe": ("sh", "-c", 'cat "$1" | "$0" feed -', MARKOV_BOT_PATH),
        "through the library": (sys.executable, "-c", _LIBRARY_IMPORT),
    }.items():
        with TemporaryDirectory(dir=corpus.directory) as data:
            seconds = measure_process(*command, corpus.csv_path, data_directory=Path(data)).seconds
        slowdown = format_ratio(seconds / measurements.import_usage.seconds, maximum=get_target(1.2))
        print_row(f"Feed CSV {name}", format_duration(seconds), "", f"{slowdown} of a named file")
    peak = max(import_usage.peak_bytes for import_usage in import_usages.values())
    memory = format_ratio(peak / build.peak_bytes, maximum=get_target(0.1))
    print_row(
        "Peak memory (PSS), worst format", f"{peak / MB:,.0f} MB", f"{build.peak_bytes / MB:,.0f} MB", memory
    )
    per_message = (f"{size / corpus.post_count:.0f} B" for size in (measurements.disk_bytes, disk))
    print_row(
        "Disk per message",
        *per_message,
        format_ratio(measurements.disk_bytes / disk, maximum=get_target(0.7)),
    )
    print_row(
        "Post, mean",
        format_duration(plain_latency.mean),
        format_duration(baseline_latency.mean),
        format_ratio(
            baseline_latency.mean / plain_latency.mean, minimum=_POST_TARGETS.get(corpus.post_count)
        ),
    )
    print_row("Post, median / p99", plain_latency, baseline_latency, "")
    print_row(
        "Post after a live message, mean", format_duration(measurements.post_latencies["live"].mean), "", ""
    )
    print_row("First post of a process", format_duration(plain_latency.first), "", "")
    print_row(
        "Start to first post",
        format_duration(measurements.startup_seconds),
        format_duration(start),
        format_ratio(start / measurements.startup_seconds, minimum=get_target(30)),
    )
    for kind in ("topic", "voice", "classic", "reply"):
        print_row(f"{kind.capitalize()}, median / p99", measurements.post_latencies[kind], "", "")
    print_row("Letter totals for `!stats`", format_duration(measurements.stats_latency.median), "", "")
    return build.seconds


def report_scaling(smallest: Measurements, large: Measurements, huge: Measurements) -> None:
    scale_factor = huge.corpus.post_count / large.corpus.post_count
    print_table_header(
        "Growth", "", f"{large.corpus.post_count:,}", f"{huge.corpus.post_count:,}", "Ratio (target)"
    )
    seconds = large.import_usage.seconds, huge.import_usage.seconds
    print_row(
        "Feed",
        *map(format_duration, seconds),
        format_ratio(seconds[1] / seconds[0], maximum=1.2 * scale_factor),
    )
    peaks = large.import_usage.peak_bytes, huge.import_usage.peak_bytes
    print_row(
        "Peak memory",
        *(f"{peak / MB:,.0f} MB" for peak in peaks),
        format_ratio(peaks[1] / peaks[0], maximum=1.5),
    )
    print_row(
        "Disk",
        f"{large.disk_bytes / MB:,.0f} MB",
        f"{huge.disk_bytes / MB:,.0f} MB",
        format_ratio(huge.disk_bytes / large.disk_bytes),
    )
    for kind, before in large.post_latencies.items():
        after = huge.post_latencies[kind]
        target = 2 if kind in ("plain", _COLD_CACHE_LABEL) else None
        ratios = " / ".join(
            format_ratio(later / earlier, maximum=target)
            for later, earlier in ((after.median, before.median), (after.p99, before.p99))
        )
        print_row(f"Post, {kind}, median / p99", before, after, ratios)
    print_row(
        "Start to first post",
        format_duration(large.startup_seconds),
        format_duration(huge.startup_seconds),
        format_ratio(huge.startup_seconds / large.startup_seconds),
    )
    stats = large.stats_latency.median, huge.stats_latency.median
    stats_ratios = " and ".join(format_ratio(seconds / smallest.stats_latency.median) for seconds in stats)
    print_row(
        "Letter totals for `!stats`",
        *map(format_duration, stats),
        f"{stats_ratios} of {smallest.corpus.post_count:,} messages",
    )
