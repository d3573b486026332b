"""The `!feed`, `!cancel`, `!archives` and `!unfeed` commands."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import PurePath

import discord
from discord import app_commands
from discord.ext import commands

from bot.core.base import BaseBot, Cog
from bot.core.checks import admin_only, is_admin, require_admin
from bot.core.commands import Context, hybrid_command
from bot.core.context import RequestContext
from bot.core.converters import Options, suggest_archives
from bot.core.errors import describe_error
from bot.core.messaging import Reply
from bot.core.progress import ProgressMessage
from bot.core.uploads import MB, download_attachments, get_original_filename, remove_stale_uploads
from bot.core.views import request_confirmation, send_ephemeral
from bot.exts.admin.archives.choices import ArchiveButton, build_archive_reply
from bot.formatting.archives import format_archive_list, format_import_report, format_sample
from bot.formatting.text import escape_markdown, format_count, format_list
from bot.guilds.tasks import IMPORT_TASK
from bot.services.importing import apply_guild_filters, parse_import_options
from markov.errors import MarkovError
from markov.importing.pipeline import ImportRequest, import_files
from markov.importing.report import FeedReport
from markov.queries.catalog import get_archive, get_on_request_names, list_archives
from markov.queries.voices import derive_archive_name, normalize_archive_name
from markov.text.normalize import compute_name_key
from markov.worker.memory import trim_heap
from markov.worker.parent import Worker

log = logging.getLogger(__name__)

_MAX_UPLOAD_BYTES = 100 * MB
_MAX_CONCURRENT_IMPORTS = 2


class FeedOptions(Options):
    file: discord.Attachment | None = commands.flag(default=None, description="The file or zip to learn")
    raw_arguments: str = commands.flag(name="name", default="", description="The archive to make or top up")
    field: str | None = commands.flag(default=None, description="The column or key that holds the text")
    insist: bool = commands.flag(default=False, description="Learn it even if it does not read like speech")
    format: str | None = commands.flag(
        default=None, description="The format, such as text or csv, if I get it wrong"
    )
    encoding: str | None = commands.flag(
        default=None, description="The encoding, such as utf-8, if I get it wrong"
    )


class Archives(Cog):
    async def cog_load(self) -> None:
        self.bot.add_dynamic_items(ArchiveButton)
        self._import_semaphore = asyncio.Semaphore(_MAX_CONCURRENT_IMPORTS)
        await asyncio.to_thread(
            remove_stale_uploads, self.bot.settings.data_dir, self.bot.guild_states.is_local_guild
        )

    @hybrid_command(
        help="""\
For admins. Attach files to `!feed` or `!feed NAME`, and I learn them as an archive.
I read text, books, scripts, subtitles, CSV, Excel, JSON, and the exports of most chat apps and sites.
`!feed NAME field:body` names the column with the text. Feeding a name again adds only what is new.
If I misread a file, add `format:text` or `encoding:utf-8`, for example.
I then show three of its posts, and **Undo** takes the import back."""
    )
    @admin_only
    async def feed(self, ctx: Context, *, options: FeedOptions) -> None:
        """Learn an attached file as an archive"""
        context, files = ctx.request_context, ctx.message.attachments
        cli_hint = f"whoever runs me can use `markov-bot feed FILE --server {context.guild_state.id}`"
        if not files:
            raise MarkovError(f"Attach a file to `!feed`. If it is too large for Discord, {cli_hint}.")
        if sum(file.size for file in files) > _MAX_UPLOAD_BYTES:
            raise MarkovError(f"I take up to {_MAX_UPLOAD_BYTES // MB} MB at a time. For more, {cli_hint}.")
        parsed = parse_import_options(options.raw_arguments)
        raw_name = f"{parsed.name} {parsed.text}".strip()
        name = (
            normalize_archive_name(raw_name)
            if raw_name
            else derive_archive_name(PurePath(get_original_filename(files[0])))
        )
        if await context.is_blocked(name):
            raise MarkovError("That name contains a blocked phrase. Choose another with `!feed NAME`.")
        if context.guild_state.tasks.is_running(IMPORT_TASK):
            raise MarkovError("An import is running in this server. Wait for it, or stop it with `!cancel`.")
        request = ImportRequest(
            (),
            name,
            parsed.field or options.field,
            parsed.insist or options.insist,
            parsed.format or options.format,
            parsed.encoding or options.encoding,
            prefixes=[context.guild.me.mention],
        )
        request = apply_guild_filters(request, context.guild_state.records, self.bot.settings.command_prefix)
        context.guild_state.tasks.start_task(IMPORT_TASK, self._run_import_job(context, files, request))

    @hybrid_command(help="For admins. `!cancel` stops the import that `!feed` is running.")
    @admin_only
    async def cancel(self, ctx: Context) -> None:
        """Stop the running import"""
        was_running = await ctx.request_context.guild_state.tasks.stop_task(IMPORT_TASK)
        await ctx.request_context.send_text(
            "Import cancelled."
            if was_running
            else "No import is running. To stop reading history: `!learn stop`."
        )

    @hybrid_command(
        help="`!archives` lists the archives. `!tweet from:NAME` makes a post from one.\n"
        "For admins, `!archives NAME` shows where and when it speaks, with buttons to change that."
    )
    @app_commands.describe(name="For admins: the archive to change")
    @app_commands.autocomplete(name=suggest_archives)
    async def archives(self, ctx: Context, *, name: str = "") -> None:
        """List the archives, or change where and when one speaks"""
        context = ctx.request_context
        if name:
            require_admin(context.member)
            archive = await context.store.read(get_archive, _parse_archive_key(name))
            heading = f"{escape_markdown(archive.name)}: {format_count(archive.post_count, 'post')}."
            await context.send(build_archive_reply(context, heading, archive))
            return
        entries = format_archive_list(
            await context.chain.archives(), await context.store.read(get_on_request_names)
        )
        lines = format_list([f"- {escape_markdown(line)}" for line in entries])
        await context.send_text(
            f"{lines}\n`!tweet from:NAME` makes a post from one."
            if entries
            else "I have no archives to use here. An admin can attach a file to `!feed`."
        )
        if is_admin(context.member):
            await _report_unassigned_archives(context)

    @hybrid_command(help="For admins. `!unfeed NAME` forgets an archive, once you confirm.")
    @app_commands.describe(name="The archive to forget")
    @app_commands.autocomplete(name=suggest_archives)
    @admin_only
    async def unfeed(self, ctx: Context, *, name: str) -> None:
        """Forget an archive"""
        archive = await ctx.request_context.store.read(get_archive, _parse_archive_key(name))

        async def delete_archive(click_context: RequestContext) -> Reply:
            require_admin(click_context.member)
            post_count = await click_context.store.forget_archive(archive.name)
            await click_context.guild_state.purge_store()
            return Reply(f"Forgot that archive: {format_count(post_count, 'post')}.")

        await request_confirmation(
            ctx.request_context,
            f"Forget that archive, with its {format_count(archive.post_count, 'post')}? "
            "This cannot be undone.",
            "Forget",
            delete_archive,
        )

    async def _run_import_job(
        self, context: RequestContext, files: Sequence[discord.Attachment], request: ImportRequest
    ) -> None:
        """Download and import `files`, editing one message to show the progress and then the result."""
        name = escape_markdown(request.name)

        def format_progress(fraction: float) -> str:
            return f"Reading {name}: {fraction:.0%}. `!cancel` stops it."

        progress = ProgressMessage(
            context.origin.channel, await context.send_text(format_progress(0)), context.prefix
        )
        outcome, private_text = (
            Reply(f"Stopped reading {name}. I learn a file whole or not at all: see `!archives`."),
            "",
        )
        try:
            data_dir, guild_id = self.bot.settings.data_dir, context.guild_state.id
            async with (
                self._import_semaphore,
                download_attachments(data_dir, guild_id, files) as (paths, worker),
            ):
                report = await _import_with_progress(
                    context,
                    replace(request, paths=paths),
                    worker,
                    lambda fraction: progress.update(format_progress(fraction)),
                )
            log.info(
                "Server %s: imported %s (%s).", guild_id, format_count(report.learned, "post"), report.format
            )
            outcome, private_text = await _build_import_reply(context, report)
        except Exception as error:
            outcome = Reply(await describe_error(context, error, "feed"))
        finally:
            context.guild_state.tasks.release_key(IMPORT_TASK)
            await progress.finish(outcome.text, outcome.view)
        if private_text:
            await _send_to_admin(context, "Some of its posts, as I learned them:", private_text)


async def _import_with_progress(
    context: RequestContext,
    request: ImportRequest,
    worker: Worker,
    show_progress: Callable[[float], Awaitable[None]],
) -> FeedReport:
    """Run the import, and call `show_progress` with the completed fraction every half second.

    On cancellation, this waits until the import has rolled back.
    """
    fraction = 0.0

    def record_progress(value: float) -> None:
        nonlocal fraction
        fraction = value

    context.bot.worker.shutdown_if_idle()
    await _release_memory(context)
    import_task = asyncio.create_task(import_files(context.store, request, record_progress, worker))
    try:
        while not (await asyncio.wait([import_task], timeout=0.5))[0]:
            await show_progress(fraction)
    finally:
        import_task.cancel()
        await asyncio.wait([import_task])
        await _release_memory(context)
    return import_task.result()


async def _release_memory(context: RequestContext) -> None:
    """Reduce peak memory around an import. Its commits invalidate the dropped page caches anyway."""
    await context.store.drop_caches()
    await asyncio.to_thread(trim_heap)


async def _build_import_reply(context: RequestContext, report: FeedReport) -> tuple[Reply, str]:
    """Return the public reply, and any sample posts that must be sent privately instead.

    Samples are private if this channel's audience cannot access all of the imported sources.
    """
    heading = escape_markdown(format_import_report(report))
    if not report.learned:
        if report.duplicates and report.archive not in await context.chain.archives():
            heading += "\nI already know these messages from a channel or another archive. Try `!tweet`."
        return Reply(heading), ""
    archive = await context.store.read(get_archive, compute_name_key(report.archive))
    samples = "".join(f"\n> {escape_markdown(format_sample(sample))}" for sample in report.samples)
    if all(map(context.audience.can_access, archive.filter_by_import(report.import_id).sources)):
        heading, samples = heading + samples, ""
    return build_archive_reply(context, heading, archive, report.import_id), samples


async def _report_unassigned_archives(context: RequestContext) -> None:
    """List the archives that need a fallback channel, privately: a name can reveal a hidden channel."""
    audience = context.audience
    entries = [
        f"\n- `!archives {archive.name}`"
        for archive in await context.store.read(list_archives)
        if any(source.fallback_channel_id is None for source in archive.filter_orphaned(audience).sources)
    ]
    if entries:
        await _send_to_admin(
            context,
            "These archives are unused until an admin chooses where I may use them:",
            format_list(entries, ""),
        )


async def _send_to_admin(context: RequestContext, heading: str, private_text: str) -> None:
    """Show `heading` with `private_text` in an ephemeral message, behind a button if necessary."""

    async def build_reply(_: RequestContext) -> Reply:
        return Reply(heading + private_text)

    await send_ephemeral(context, build_reply, f"{heading} only you can see them.")


def _parse_archive_key(raw_name: str) -> int:
    """Return the name key of the archive `raw_name`, which may start with `from:`."""
    return compute_name_key(normalize_archive_name(raw_name.removeprefix("from:")))


async def setup(bot: BaseBot) -> None:
    await bot.add_cog(Archives(bot))
