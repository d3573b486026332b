"""Import archive files into a store."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from markov.archives import Archive
from markov.archives.batch import Batch
from markov.duplicates import DigestFilter
from markov.importing.batches import iter_batches
from markov.importing.reader import prefetch_items, start_worker
from markov.importing.report import FeedReport, ReportBuilder
from markov.storage import FilterResult, ImportFilter, Store
from markov.worker.parent import Worker

type ProgressCallback = Callable[[float], object]

# The fraction of an import's progress that reading accounts for. The rest is writing transitions.
_READ_FRACTION = 0.9


@dataclass(frozen=True, slots=True)
class ImportRequest:
    """The files to import into the archive `name`, and the options for reading them."""

    paths: Sequence[Path]
    name: str
    field: str | None = None
    """The column or key that contains the text, or None to detect it."""
    insist: bool = False
    """Import the files even if their text does not resemble natural language."""
    format: str | None = None
    """The name of the format, or None to detect it."""
    encoding: str | None = None
    """The name of the text encoding, or None to detect it."""
    prefixes: Sequence[str] = ()
    """Posts that start with one of these are skipped as bot commands."""
    ignored_user_ids: Collection[int] = ()
    """The users whose posts are skipped."""
    on_request: bool | None = None
    """The new `Source.is_on_request` of the archive, or None to keep it."""
    fallback_channel_id: int | None = None
    """The `Source.fallback_channel_id` of the imported sources."""
    dry_run: bool = False


def list_command_prefixes(prefix: str, commands: Collection[str]) -> list[str]:
    """Return the strings with which an invocation of `commands` starts, for `ImportRequest.prefixes`.

    An alphanumeric `prefix` such as `mb` also starts ordinary words, so it is combined with each command.
    """
    if not prefix[-1].isalnum():
        return [prefix]
    return [f"{prefix}{separator}{command}" for command in commands for separator in ("", " ")]


async def import_files(
    store: Store,
    request: ImportRequest,
    progress: ProgressCallback = lambda _: None,
    worker: Worker | None = None,
) -> FeedReport:
    """Import `request.paths` atomically: an error, a cancellation or a crash imports nothing.

    `progress` receives fractions from 0 to 1. `worker` reads the files and is then shut down. By default,
    `start_worker` decides whether to use one.
    """
    worker = worker or start_worker(request.paths)
    try:
        with Archive(
            request.paths,
            field=request.field,
            guild_id=store.guild_id,
            prefixes=request.prefixes,
            insist=request.insist,
            format_name=request.format,
            encoding=request.encoding,
        ) as archive:
            await asyncio.to_thread(archive.check_paths)
            return await _import_archive(store, archive, request, progress, worker)
    finally:
        if worker:
            worker.shutdown(wait=False)


async def _import_archive(
    store: Store, archive: Archive, request: ImportRequest, progress: ProgressCallback, worker: Worker | None
) -> FeedReport:
    async def read_batches(
        name: str, add_batch: Callable[[Batch, ImportFilter], Awaitable[FilterResult]], progress_scale: float
    ) -> ReportBuilder:
        import_filter = ImportFilter(name, request.ignored_user_ids)
        blocklist, digest_filter = await store.read_for_import(
            lambda snapshot: (snapshot.blocklist, DigestFilter(snapshot.imports.read_digests(name)))
        )
        report_builder = ReportBuilder(import_filter, blocklist)
        produce_batches = partial(iter_batches, archive, digest_filter)
        async with aclosing(prefetch_items(produce_batches, worker)) as prefetched:
            async for batch, read_status in prefetched:
                report_builder.read_status = read_status
                if len(batch):
                    report_builder.add_batch(batch, await add_batch(batch, import_filter))
                progress(progress_scale * read_status.progress)
        return report_builder

    if request.dry_run:
        name = await store.read_for_import(lambda snapshot: snapshot.imports.resolve_name(request.name))
        report_builder = await read_batches(name, partial(_filter_without_writing, store), 1.0)
        return report_builder.build_report(import_id=0)

    async with store.open_import(request.name) as session:
        staged = session.staged
        report_builder = await read_batches(staged.archive, session.add_posts, _READ_FRACTION)
        await session.write_transitions()
        publish_task = asyncio.ensure_future(session.publish(request.on_request, request.fallback_channel_id))
        # The commit cannot be cancelled, so its result must be reported.
        with suppress(asyncio.CancelledError):
            await asyncio.shield(publish_task)
        published_count = await publish_task
        progress(1.0)
        return report_builder.build_report(staged.id, published_count)


async def _filter_without_writing(store: Store, batch: Batch, import_filter: ImportFilter) -> FilterResult:
    return await store.read_for_import(lambda snapshot: snapshot.imports.filter_batch(import_filter, batch))
