"""The `!schedule` commands, and the background task that sends scheduled posts."""

import re
import time
from dataclasses import replace
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands, tasks

from bot.channels import get_parent_channel_id
from bot.core.base import BaseBot, Cog
from bot.core.checks import admin_only
from bot.core.commands import Context, hybrid_command, hybrid_group
from bot.core.context import ChannelContext, RequestContext
from bot.core.converters import Options, build_choices, suggest_voices
from bot.core.guess_rounds import start_round
from bot.core.post_messages import build_post_reply
from bot.core.schedules import (
    RECENT_DIGESTS,
    SCHEDULES,
    SchedulableChannel,
    add_schedule,
    format_schedules,
    generate_scheduled_post,
    get_archive_key,
    remove_schedules,
    require_postable_channel,
)
from bot.formatting.text import format_count, format_list
from bot.guilds import GuildState, TaskKey
from markov.errors import MarkovError, StoreError
from markov.schedules.timing import (
    MAX_UNANSWERED_COUNT,
    Schedule,
    advance_schedules,
    select_due_schedules,
    set_unanswered_count,
)
from markov.schedules.zones import suggest_zones
from markov.text.normalize import compute_digest

_MAX_RECENT_DIGEST_COUNT = 2_000
_POLL_INTERVAL_SECONDS = 5
_GUESS_ROUND_SECONDS = 600  # Longer than a member's round, because nobody is waiting for it.
_EXAMPLES = "`!schedule every 6h`, `!schedule daily 09:30 Europe/Berlin` or `!schedule every friday 6pm EST`"
_PAUSE_NOTICE = "-# It is quiet here, so my scheduled posts pause until someone speaks."


class ScheduleOptions(Options):
    channel: SchedulableChannel | None = commands.flag(default=None, description="By default, this channel")
    voice: str = commands.flag(default="", description="A member, an author or an archive")
    topic: str = commands.flag(default="", description="A word or phrase that the posts are about")
    guess: bool = commands.flag(default=False, description="Start a guessing round instead of a post")


class DailyOptions(ScheduleOptions):
    time: str = commands.flag(description="Such as 09:30 or 9pm")
    zone: str = commands.flag(description="Such as Europe/Berlin, New York or UTC+2")


class WeeklyOptions(DailyOptions):
    days: str = commands.flag(description="Such as friday, mon-thu or weekends")


class EveryOptions(ScheduleOptions):
    interval: str = commands.flag(description="Such as 6h, 90 minutes or 2 days")


async def _suggest_zones(_: discord.Interaction[Any], current: str) -> list[app_commands.Choice[str]]:
    return build_choices(suggest_zones(current))


class Schedules(Cog):
    @hybrid_group(
        "schedule",
        fallback="list",
        ephemeral=True,
        help=f"""\
For admins. I post by myself, in this channel or in a `#channel` that you add.
When: `!schedule every 6h`, `!schedule daily 09:30 Europe/Berlin`, `!schedule every friday 6pm EST`
What: add a voice (`as Ann`), a topic (`about pizza`), or `guess` for a round of the guessing game.
For example: `!schedule weekdays 9am New York #general as Ann about coffee`
`!schedule` lists them. `!schedule off` removes all, and `!schedule off 2` or `!schedule off #channel` some.
After {MAX_UNANSWERED_COUNT} posts with nobody else speaking in the channel, I pause until someone does.""",
    )
    @admin_only
    async def schedule(self, ctx: Context, *, options: Options) -> None:
        """List the scheduled posts"""
        if options.raw_arguments.lower().startswith(("cancel", "clear", "delete", "help", "remove", "stop")):
            raise commands.BadArgument
        if options.raw_arguments.lower() not in ("", "list"):
            await _parse_and_add_schedule(ctx.request_context, options.raw_arguments.removeprefix("add "))
        elif lines := await format_schedules(ctx.request_context):
            await ctx.request_context.send_text(
                f"{format_list(lines)}\n`!schedule off 1` removes the first, and `!schedule off` removes all."
            )
        else:
            await ctx.request_context.send_text(f"Nothing is scheduled. Try {_EXAMPLES}.")

    @hybrid_command(schedule, ephemeral=True)
    @app_commands.autocomplete(zone=_suggest_zones, voice=suggest_voices)
    @admin_only
    async def daily(self, ctx: Context, *, options: DailyOptions) -> None:
        """Post every day at a time"""
        await _parse_and_add_schedule(
            ctx.request_context, f"daily {options.raw_arguments} {options.time} {options.zone}", options
        )

    @hybrid_command(schedule, ephemeral=True)
    @app_commands.autocomplete(zone=_suggest_zones, voice=suggest_voices)
    @admin_only
    async def weekly(self, ctx: Context, *, options: WeeklyOptions) -> None:
        """Post on some days of the week"""
        days = options.days or f"week {options.raw_arguments}"
        await _parse_and_add_schedule(
            ctx.request_context, f"every {days} {options.time} {options.zone}", options
        )

    @hybrid_command(schedule, ephemeral=True)
    @app_commands.autocomplete(voice=suggest_voices)
    @admin_only
    async def every(self, ctx: Context, *, options: EveryOptions) -> None:
        """Post every few hours or days"""
        await _parse_and_add_schedule(
            ctx.request_context, f"every {options.raw_arguments} {options.interval}", options
        )

    @hybrid_command(schedule, ephemeral=True)
    @app_commands.describe(which="Its number in the list, or a #channel. By default, all")
    @admin_only
    async def off(self, ctx: Context, *, which: str = "all") -> None:
        """Remove scheduled posts"""
        guild_state = ctx.request_context.guild_state
        schedule_ids = {
            schedule.id
            for number, schedule in enumerate(guild_state.records[SCHEDULES], 1)
            if which.lower() in ("all", str(number), f"<#{schedule.channel_id}>")
        }
        if not schedule_ids:
            raise MarkovError("There is no such schedule. `!schedule` lists them.")
        await remove_schedules(guild_state, schedule_ids)
        await ctx.request_context.send_text(
            f"Removed {format_count(len(schedule_ids), 'schedule')}. `!schedule` lists what is left."
        )


async def _parse_and_add_schedule(
    context: RequestContext, raw_arguments: str, fields: ScheduleOptions | None = None
) -> None:
    """Add the schedule that `raw_arguments` and the slash `fields` describe, and confirm it.

    Without `fields.channel`, the first channel mention at any position is the target. Other mentions are
    voices.
    """
    mention = re.search(r"(?:\b(?:in|to) )?<#([0-9]{1,19})>", raw_arguments)
    target_channel: object = context.channel
    if fields and fields.channel:
        target_channel = fields.channel
    elif mention:
        target_channel = context.guild.get_channel_or_thread(int(mention[1]))
        raw_arguments = raw_arguments.replace(mention[0], " ", 1)
    if fields:
        raw_arguments += (
            f" {'guess' * fields.guess} {fields.voice} {fields.topic and f'about {fields.topic}'}"
        )
    await context.send_text(await add_schedule(context, target_channel, raw_arguments))


class ScheduleRunner(Cog):
    """Sends the posts that are due, and resumes paused schedules when their channel has activity."""

    async def cog_load(self) -> None:
        self.bot.chat_listeners.append(
            lambda message, _: self._record_activity(message.guild, message.channel)
        )
        self.poll_schedules.start()

    async def cog_unload(self) -> None:
        self.poll_schedules.cancel()

    @tasks.loop(seconds=_POLL_INTERVAL_SECONDS)
    async def poll_schedules(self) -> None:
        self.start_due_jobs(time.time())

    def start_due_jobs(self, now: float) -> None:
        """Start a task for each guild that may have a schedule due at Unix time `now`."""
        for guild in self.bot.guilds:
            guild_state = self.bot.guild_states[guild.id]
            # A guild without activity since startup is not loaded, so its schedules are still unknown.
            is_due = (
                any(entry.needs_rescheduling(now) for entry in guild_state.records[SCHEDULES])
                if guild_state.is_loaded
                else guild_state.store.exists
            )
            if is_due and guild_state.is_bot_member and not guild.unavailable:
                guild_state.tasks.start_task(
                    TaskKey("schedules"), self._send_due_posts(guild, guild_state, now)
                )

    async def _send_due_posts(self, guild: discord.Guild, guild_state: GuildState, now: float) -> None:
        """Advance the guild's schedules to `now`, drop those of deleted channels, and send the due posts."""
        await guild_state.ensure_loaded()
        due = select_due_schedules(guild_state.records[SCHEDULES], now)
        # Commit the next due times before sending: a crash can then lose a post, but not repeat it.
        await guild_state.records.update(
            SCHEDULES,
            lambda schedules: advance_schedules(
                [entry for entry in schedules if guild.get_channel(entry.channel_id)], now
            ),
        )
        for schedule in due:
            context = ChannelContext(self.bot, guild, guild.get_channel(schedule.channel_id))
            try:
                require_postable_channel(context)
                await (_start_scheduled_round if schedule.is_guess else _send_scheduled_post)(
                    context, schedule
                )
            except StoreError:
                raise
            except MarkovError:
                continue  # There is no requester to notify. `!schedule` shows the reason.

    @commands.Cog.listener()
    async def on_command(self, ctx: Context) -> None:
        self._record_activity(ctx.guild, ctx.channel)

    @commands.Cog.listener()
    async def on_interaction(self, interaction: discord.Interaction[Any]) -> None:
        self._record_activity(interaction.guild, interaction.channel)

    def _record_activity(self, guild: discord.Guild | None, channel: object) -> None:
        """Reset the count of unanswered posts of the schedules in `channel` or its parent channel."""
        if guild is None or not (guild_state := self.bot.guild_states[guild.id]).is_loaded:
            return
        for schedule in guild_state.records[SCHEDULES]:
            if schedule.unanswered_count and schedule.channel_id == get_parent_channel_id(channel):
                guild_state.tasks.start_task(
                    TaskKey(f"resume {schedule.channel_id}"),
                    _resume_schedules(guild_state, schedule.channel_id),
                )


async def _resume_schedules(guild_state: GuildState, channel_id: int) -> None:
    await guild_state.records.update(
        SCHEDULES, lambda schedules: set_unanswered_count(schedules, channel_id, 0)
    )


async def _send_scheduled_post(context: ChannelContext, schedule: Schedule) -> None:
    """Generate and send one post, unless `schedule` was removed or paused during generation."""
    post = await generate_scheduled_post(context, schedule)
    await context.guild_state.records.update(
        RECENT_DIGESTS, lambda digests: (*digests, compute_digest(post.text))[-_MAX_RECENT_DIGEST_COUNT:]
    )
    if unanswered_count := await _increment_unanswered_count(context.guild_state, schedule):
        reply = build_post_reply(post)
        await context.send(
            replace(reply, text=f"{reply.text}\n{_PAUSE_NOTICE}")
            if unanswered_count == MAX_UNANSWERED_COUNT
            else reply
        )


async def _start_scheduled_round(context: ChannelContext, schedule: Schedule) -> None:
    """Start a guessing round. The pause notice is a separate message, because the round's gets edited."""
    round_id = discord.utils.time_snowflake(discord.utils.utcnow())
    await start_round(context, round_id, get_archive_key(schedule), _GUESS_ROUND_SECONDS)
    if await _increment_unanswered_count(context.guild_state, schedule) == MAX_UNANSWERED_COUNT:
        await context.send_text(_PAUSE_NOTICE)


async def _increment_unanswered_count(guild_state: GuildState, schedule: Schedule) -> int | None:
    """Count one more post in the channel of `schedule`. Return the count, or None if it is gone or paused."""
    current = next((entry for entry in guild_state.records[SCHEDULES] if entry.id == schedule.id), None)
    if current is None or current.is_paused:
        return None
    unanswered_count = current.unanswered_count + 1
    await guild_state.records.update(
        SCHEDULES, lambda schedules: set_unanswered_count(schedules, schedule.channel_id, unanswered_count)
    )
    return unanswered_count


async def setup(bot: BaseBot) -> None:
    await bot.add_cog(Schedules(bot))
    await bot.add_cog(ScheduleRunner(bot))
