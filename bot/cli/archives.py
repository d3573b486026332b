"""The `feed`, `archives`, `unfeed` and `export` commands."""

import sys
import threading
from dataclasses import asdict, replace
from pathlib import Path

import click
from tqdm import tqdm

from bot.cli.errors import format_scope_hint
from bot.cli.maintenance import require_bot_directory
from bot.cli.options import field_option, from_option, json_option, server_option
from bot.cli.session import Session, print_json
from bot.formatting.archives import format_archive_list, format_import_report, format_sample
from bot.formatting.text import format_count
from bot.services.importing import apply_guild_filters
from markov.chain import parse_voices
from markov.errors import MarkovError
from markov.importing.pipeline import ImportRequest, import_files
from markov.importing.report import FeedReport
from markov.queries.catalog import (
    ALL_CHANNELS_ID,
    StoredArchive,
    get_archive,
    get_on_request_names,
    list_archives,
)
from markov.queries.export import export_posts
from markov.queries.voices import derive_archive_name, normalize_archive_name
from markov.text.normalize import compute_name_key
from markov.worker.memory import configure_allocator
from markov.worker.parent import WorkerDiedError

_PROGRESS_BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
_FALLBACK_CHANNEL_KEYWORDS = {"everywhere": ALL_CHANNELS_ID, "nowhere": None}

_on_request_option = click.option(
    "--only-when-asked/--speak-freely",
    "on_request",
    default=None,
    help="Keep the archive out of ordinary posts, or let it into them.",
)
_feeds_option = click.option(
    "--feeds",
    metavar="WHERE",
    help="With --server: where a Discord export speaks if its channel cannot be found. "
    "everywhere, nowhere, or the id of a channel that it is treated as.",
)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path))
@click.option(
    "--name", metavar="NAME", help="The archive to make or top up. By default, the first file's name."
)
@field_option
@click.option(
    "--format", "format_name", metavar="NAME", help="The format, such as text or csv, if it is misdetected."
)
@click.option("--encoding", metavar="NAME", help="The encoding, such as utf-8, if it is misdetected.")
@click.option("--dry-run", is_flag=True, help="Show what would be learned, and store nothing.")
@click.option("--insist", is_flag=True, help="Learn it even if it does not read like speech.")
@_on_request_option
@_feeds_option
@json_option
@server_option
@click.pass_obj
def feed(
    session: Session,
    files: tuple[Path, ...],
    name: str | None,
    field: str | None,
    format_name: str | None,
    encoding: str | None,
    dry_run: bool,
    insist: bool,
    on_request: bool | None,
    feeds: str | None,
    as_json: bool,
) -> None:
    """Learn files, zips or folders as one archive.

    A FILE of - is standard input. It is learned whole or not at all, also while the bot runs.
    Feeding again adds only what is new.
    """
    configure_allocator()
    request = ImportRequest(
        files,
        select_archive_name(name, files[0]),
        field,
        insist,
        format_name,
        encoding,
        on_request=on_request,
        fallback_channel_id=_parse_fallback_channel(session, feeds),
        dry_run=dry_run,
    )
    is_new_store = bool(session.guild_id) and not session.store.exists and not dry_run
    if is_new_store:
        require_bot_directory(session.settings.data_dir)
    if session.guild_id:
        request = apply_guild_filters(request, session.load_records(), session.settings.command_prefix)
    report = import_archive(session, request)
    if as_json:
        omitted_keys = ("import_id",) if dry_run else ("import_id", "samples")
        print_json({key: value for key, value in asdict(report).items() if key not in omitted_keys})
    else:
        print_import_report(report)
    if is_new_store:
        click.echo(f"Started a new store for this server: {session.store.path.absolute()}", err=True)
    if session.guild_id and report.learned and not (dry_run or feeds):
        archive = _find_archive(session, report.archive)
        _warn_about_orphaned_sources(archive.filter_by_import(report.import_id), session.guild_id)


def select_archive_name(name: str | None, path: Path) -> str:
    """Return the normalized `name`, or if it is empty a name derived from `path`."""
    if name:
        return normalize_archive_name(name)
    return "stdin" if path == Path("-") else derive_archive_name(path.absolute())


def import_archive(session: Session, request: ImportRequest) -> FeedReport:
    """Run an import, with a progress bar if standard error is a terminal.

    This lowers the thread switch interval for the rest of the process.
    """
    # The thread that prepares rows must release the GIL quickly for the SQLite thread's next statement.
    sys.setswitchinterval(0.0002)
    tqdm.set_lock(threading.RLock())  # The default lock starts a multiprocessing resource tracker.
    bar = tqdm(total=1.0, desc=request.name, bar_format=_PROGRESS_BAR_FORMAT, disable=None, leave=False)
    try:
        return session.run(
            import_files(
                session.store, request, lambda fraction: bar.update(fraction - bar.n), session.import_worker
            )
        )
    except WorkerDiedError:
        raise MarkovError("The import was killed, perhaps for lack of memory. Nothing was learned.") from None
    finally:
        bar.close()


def print_import_report(report: FeedReport) -> None:
    click.echo("\n  ".join([format_import_report(report), *map(format_sample, report.samples)]))


def _find_archive(session: Session, name: str) -> StoredArchive:
    return session.run_query(get_archive, compute_name_key(normalize_archive_name(name)))


def _parse_fallback_channel(session: Session, feeds: str | None) -> int | None:
    """Convert the value of `--feeds` to a channel ID or `ALL_CHANNELS_ID`. None means no channel."""
    if feeds is None:
        return None
    if not session.guild_id:
        raise click.UsageError("--feeds needs --server: the local store has no channels.")
    if feeds.lower() in _FALLBACK_CHANNEL_KEYWORDS:
        return _FALLBACK_CHANNEL_KEYWORDS[feeds.lower()]
    if not (feeds.isdecimal() and 0 < int(feeds) < 2**63):
        raise click.UsageError("--feeds takes everywhere, nowhere or a channel's id.")
    return int(feeds)


def _warn_about_orphaned_sources(archive: StoredArchive, guild_id: int) -> None:
    """Warn if sources of `archive` may be unusable until they get a fallback channel.

    Only the running bot knows which channels exist, so for a known channel ID the warning is conditional.
    """
    if orphaned_sources := [source for source in archive.sources if source.is_orphaned(guild_id, ())]:
        has_unknown_channel = any(source.has_unknown_channel for source in orphaned_sources)
        cause = (
            "The export does not tell its channel, so" if has_unknown_channel else "If its channel is gone,"
        )
        click.echo(
            f"{cause} it speaks nowhere until you say where: `markov-bot archives {archive.name} "
            f"--server {guild_id} --feeds everywhere` (or a channel's id), "
            f"or `!archives {archive.name}` in Discord.",
            err=True,
        )


@click.command()
@click.argument("name", required=False)
@_on_request_option
@_feeds_option
@json_option
@server_option
@click.pass_obj
def archives(
    session: Session, name: str | None, on_request: bool | None, feeds: str | None, as_json: bool
) -> None:
    """List the archives, or change where and when one speaks."""
    fallback_channel_id = _parse_fallback_channel(session, feeds)
    if name:
        archive = _find_archive(session, name)
        if on_request is not None:
            session.run(session.store.set_on_request(archive.name, on_request))
        if feeds:
            source_ids = [source.id for source in archive.sources]
            session.run(session.store.set_fallback_channel(source_ids, fallback_channel_id))
    elif feeds or on_request is not None:
        raise click.UsageError("Name the archive to change.")
    print_archives(session, name, as_json=as_json)


def print_archives(
    session: Session, name: str | None, *, as_json: bool = False, empty_hint: str = "markov-bot feed FILE"
) -> None:
    """Print the size of archive `name`, or of all. If there is none, suggest the command `empty_hint`."""
    sizes = session.run(session.create_chain().archives())
    if name:
        name = _find_archive(session, name).name
        sizes = {name: sizes[name]}
    on_request_archives = session.run_query(get_on_request_names)
    if as_json:
        print_json(
            [
                {"archive": key, **asdict(size), "only_when_asked": key in on_request_archives}
                for key, size in sizes.items()
            ]
        )
    elif sizes:
        click.echo("\n".join(format_archive_list(sizes, on_request_archives)))
    else:
        click.echo(f"No archives yet. Add one with `{empty_hint}`.{format_scope_hint(session)}", err=True)
    for archive in session.run_query(list_archives):
        unassigned_sources = tuple(
            source
            for source in archive.sources
            if source.has_unknown_channel and source.fallback_channel_id is None
        )
        if session.guild_id and archive.name in sizes:
            _warn_about_orphaned_sources(replace(archive, sources=unassigned_sources), session.guild_id)


@click.command()
@click.argument("name")
@click.option("--last", is_flag=True, help="Take back only the latest import into it.")
@server_option
@click.pass_obj
def unfeed(session: Session, name: str, last: bool) -> None:
    """Forget an archive, or its latest import."""
    import_id = None
    if last:
        import_id = max(source.import_id or 0 for source in _find_archive(session, name).sources)
        if not import_id:
            raise MarkovError("That archive has no record of separate imports. Leave out --last.")
    delete_archive(session, name, import_id)


def delete_archive(session: Session, name: str, import_id: int | None = None) -> None:
    """Delete archive `name`, or only its latest import `import_id`, and print the number of deleted posts."""
    name = normalize_archive_name(name)
    post_count = session.run(session.store.forget_archive(name, import_id))
    session.run(session.store.purge_after_forgetting())
    target = f"the latest import of {name}" if import_id else name
    click.echo(f"Forgot {target}: {format_count(post_count, 'post')}.")


@click.command()
@from_option
@server_option
@click.pass_obj
def export(session: Session, archives: tuple[str, ...]) -> None:
    """Print the learned posts as JSON Lines that `feed` reads back."""
    session.run(session.store.scan(export_posts, parse_voices(archives), session.guild_id, sys.stdout.write))
    sys.stdout.flush()
