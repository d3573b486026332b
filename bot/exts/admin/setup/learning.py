"""The setup page that selects channels, enables ingestion, backfills them and sends a first post."""

import asyncio
from collections.abc import Sequence

from discord import ButtonStyle

from bot.channels import ParentChannel, can_bot_view
from bot.core.context import ChannelContext
from bot.core.diagnostics import BACKFILLED_CHANNEL_IDS
from bot.core.messaging import Reply
from bot.exts.admin.setup.audience import (
    FIRST_POST_NOTICE,
    build_allow_button,
    build_audience_page,
    describe_proposal,
    list_local_proposals,
    send_first_post,
)
from bot.exts.admin.setup.panel import (
    Panel,
    build_button,
    build_channel_select,
    build_overview_button,
    build_page,
    format_mentions,
    register_step,
)
from bot.guilds import StateKey
from bot.guilds.config import LEARNED_CHANNELS
from bot.ingest.backfill import (
    BACKFILL_STARTED_MESSAGE,
    format_skipped_notice,
    has_backfill_job,
    require_no_backfill,
    start_backfill,
)
from bot.ingest.rules import can_bot_read, get_learned_channels
from markov.errors import MarkovError
from markov.queries import summary

OPT_OUT_NOTICE = "-# Anyone can keep their messages out with `!optout`. See `!privacy`."
FIRST_POST_CHANNEL_ID = StateKey("first post in", 0, int)
"""The channel that receives the first post when the backfill ends, or 0 if none is pending."""

_POLL_INTERVAL_SECONDS = 1


def require_chat_enabled(context: ChannelContext) -> None:
    """Raise `MarkovError` if the bot runs with `ARCHIVES_ONLY`."""
    if context.bot.settings.archives_only:
        raise MarkovError("I am set to use archives only, and read no chat. Teach me with `!feed`.")


def describe_learned_channels(panel: Panel) -> str:
    learned = panel.records[LEARNED_CHANNELS]
    if learned.default_start_id is None:
        return (
            panel.format_channels(
                channel_id for channel_id, start_id in learned.start_ids.items() if start_id
            )
            or "nothing yet"
        )
    excluded = panel.format_channels(
        channel_id for channel_id, start_id in learned.start_ids.items() if not start_id
    )
    return f"all channels{excluded and f' but {excluded}'}"


@register_step("learning_page")
async def build_learning_page(panel: Panel) -> Reply:
    learned = panel.records[LEARNED_CHANNELS]
    if selected := panel.selected_channels:
        start = build_button("Learn these", learn_selected_channels, style=ButtonStyle.success)
        stop = (
            build_button("Stop learning these", stop_learning)
            if any(learned.get_start_id(channel.id) for channel in selected)
            else None
        )
    else:
        start = build_button("Learn all channels", learn_all_channels, style=ButtonStyle.success)
        stop = build_button("Stop learning", stop_learning) if learned else None
    lines = [
        f"**Learning:** {describe_learned_channels(panel)}",
        _describe_hidden_channels(selected),
        "Press the green button, and I read the history, keep learning, and make a first post here.",
        "-# A private channel's words stay private. I will tell members about `!optout`.",
    ]
    return build_page(
        lines,
        build_channel_select("Choose channels", build_learning_page, selected),
        start,
        stop,
        build_overview_button(),
    )


def _describe_hidden_channels(channels: Sequence[ParentChannel]) -> str:
    """Return a warning that names the `channels` that the bot cannot view, or an empty string."""
    hidden = format_mentions(channel for channel in channels if not can_bot_view(channel))
    return hidden and f"I can't see {hidden}. Give me View Channel there, then press the button."


@register_step("stop_learning")
async def stop_learning(panel: Panel) -> Reply:
    await panel.records.update(
        LEARNED_CHANNELS, lambda current: current.disable_channels(panel.selected_ids_or_none)
    )
    lines = [
        f"**Learning:** {describe_learned_channels(panel)}",
        "What I learned stays, until you `!forget` it.",
    ]
    return build_page(lines, build_button("Learning", build_learning_page), build_overview_button())


@register_step("learn_all")
async def learn_all_channels(panel: Panel) -> None:
    await _start_learning(panel, None)


@register_step("learn_chosen")
async def learn_selected_channels(panel: Panel) -> None:
    """Learn the selected channels, or the channel ID in `panel.detail` for a button outside the panel."""
    selected = panel.filter_visible([int(panel.detail)]) if panel.detail else panel.selected_channels
    if not selected:
        raise MarkovError("That channel is gone, or one of us can't see it.")
    if problem := _describe_hidden_channels(selected):
        raise MarkovError(problem)
    await _start_learning(panel, selected)


async def _start_learning(panel: Panel, selected: Sequence[ParentChannel] | None) -> None:
    """Enable ingestion in `selected` (None for all channels), announce it, and start the backfill."""
    guild_state, context, start_id = panel.guild_state, panel.public_context, panel.interaction.id
    require_chat_enabled(context)
    require_no_backfill(guild_state)
    channel_ids = None if selected is None else [channel.id for channel in selected]
    await guild_state.records.update(
        LEARNED_CHANNELS, lambda current: current.enable_channels(channel_ids, start_id)
    )
    channels = selected or get_learned_channels(panel.guild, guild_state)
    await panel.show_page(Reply(BACKFILL_STARTED_MESSAGE))

    channel_names = "every channel that I can see"
    if selected:
        is_nameable = context.audience.allowed_channel_ids.issuperset(channel.id for channel in selected)
        channel_names = format_mentions(selected) if is_nameable else "some of this server's channels"
    await context.send_text(
        f"I now learn what is said in {channel_names}, and read the older messages too.\n{OPT_OUT_NOTICE}"
    )

    readable_ids = [channel.id for channel in channels if can_bot_read(channel)]
    await guild_state.records.update(
        BACKFILLED_CHANNEL_IDS, lambda current: current.union(channel.id for channel in channels)
    )
    await guild_state.records.update(FIRST_POST_CHANNEL_ID, lambda _: panel.interaction.channel_id or 0)
    await start_backfill(
        panel.bot,
        guild_state,
        readable_ids,
        before_id=start_id,
        report_channel_id=panel.interaction.channel_id or 0,
        reporter=_PanelProgress(
            panel, [channel.id for channel in channels if channel.id not in readable_ids]
        ),
    )


async def send_first_post_after_restart(context: ChannelContext) -> None:
    """Wait for the resumed backfill to end, then send the pending first post.

    The panel cannot be edited after a restart, so the backfill reports its own progress.
    """
    guild_state = context.guild_state
    while has_backfill_job(guild_state):  # noqa: ASYNC110 (The job may not have been resumed yet.)
        await asyncio.sleep(_POLL_INTERVAL_SECONDS)
    if guild_state.records[FIRST_POST_CHANNEL_ID]:
        await guild_state.records.update(FIRST_POST_CHANNEL_ID, lambda _: 0)
        if (problem := await send_first_post(context)) and not context.is_muted:
            await context.send(build_page([problem], build_button("Details for admins", build_audience_page)))


class _PanelProgress:
    """Reports backfill progress in the panel until its interaction token expires.

    `unreadable_ids` are the selected channels whose history the bot cannot read.
    """

    def __init__(self, panel: Panel, unreadable_ids: Sequence[int]) -> None:
        self._panel, self._unreadable_ids = panel, unreadable_ids
        self._is_editable = True

    async def update(self, text: str) -> None:
        await self._show_page(Reply(f"{text}\n-# `!tweet` already uses what I have read."))

    async def interrupt(self, text: str) -> None:
        await self._show_page(build_page([text], build_overview_button()))

    async def finish(self, text: str) -> None:
        """Send the first post and show the summary. If the panel has expired, send `text` in public."""
        panel = self._panel
        await panel.records.update(FIRST_POST_CHANNEL_ID, lambda _: 0)
        problem = await send_first_post(panel.public_context)
        proposals = [proposal for proposal in await list_local_proposals(panel) if proposal.post_count]
        lines, components = ["**Set up.** I have read the history, and learn new messages as they come."], []
        if unreadable := panel.filter_visible(self._unreadable_ids):
            lines.append(format_skipped_notice(format_mentions(unreadable)))
        usable = await panel.context.store.read(summary.get_total_size, panel.public_context.audience)
        if proposals and (problem or not proposals[0].is_likely_private(usable.posts)):
            lines += [FIRST_POST_NOTICE * (not problem), *await describe_proposal(panel, proposals[0])]
            components.append(build_allow_button(proposals[0], then_post=bool(problem)))
        else:
            lines.append(problem or FIRST_POST_NOTICE)
        components.append(build_button("Audience", build_audience_page))
        if (
            not await self._show_page(build_page(lines, *components, build_overview_button()))
            and not panel.public_context.is_muted
        ):
            await panel.public_context.send(
                build_page([text], build_button("Details for admins", build_audience_page))
            )

    async def _show_page(self, reply: Reply) -> bool:
        self._is_editable = self._is_editable and await self._panel.show_page(reply)
        return self._is_editable
