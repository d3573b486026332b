"""`!schedule` and scheduled posts."""

import time
from dataclasses import replace

import pytest
from discord import ChannelType, PermissionOverwrite

from bot.core.schedules import RECENT_DIGESTS, SCHEDULES
from bot.guilds import TaskKey
from bot.guilds.config import MUTES
from bot.guilds.guess_state import ROUNDS
from markov.schedules.timing import HOUR, MAX_UNANSWERED_COUNT, MINUTE, Daily, Interval
from markov.text.normalize import compute_digest
from tests.bot.helpers import (
    TRAINING_TEXTS,
    add_private_channel,
    import_attachments,
    make_author_csv,
    make_marked_texts,
    wait_until,
)
from tests.markov.games.sample_posts import HOBBIES, generate_posts

ARCHIVE = {"talk.txt": "\n".join(TRAINING_TEXTS).encode()}
AUTHORS_ARCHIVE = {"tales.csv": make_author_csv({name: generate_posts(name) for name in HOBBIES}).encode()}


def get_schedules(bot, guild):
    return bot.client.guild_states[guild.id].records[SCHEDULES]


async def run_schedules_at(bot, guild, now):
    """Run the schedules that are due at the timestamp `now`, and return their posts."""
    jobs, reply_count = bot.client.guild_states[guild.id].tasks, len(bot.discord_server.replies)
    bot.client.get_cog("ScheduleRunner").poll_schedules.cancel()  # A poll would see a backward clock jump.
    await bot.wait_until_idle()
    await wait_until(lambda: not jobs.is_running(TaskKey("schedules")))
    bot.client.get_cog("ScheduleRunner").start_due_jobs(now)
    await wait_until(lambda: not jobs.is_running(TaskKey("schedules")))
    posts = bot.discord_server.replies[reply_count:]
    for _ in posts:
        await bot.discord_server.wait_for_reply(predicate=posts.__contains__)
    return posts


async def run_next_schedule(bot, guild):
    return await run_schedules_at(bot, guild, get_schedules(bot, guild)[0].due_at)


async def test_prefix_and_slash_forms(trained_bot, guild, general, alice):
    news, admin = guild.add_channel("news"), guild.owner
    assert "Nothing is scheduled" in (await general.send_and_wait(admin, "!schedule")).content
    await general.send_and_wait(admin, f"!schedule daily 09:30 Europe/Berlin {news.mention} {alice.mention}")
    await general.send_and_wait(admin, f"!schedule 9pm new york in {news.mention} alice")
    await general.send_and_wait(admin, "!schedule every 6h")
    await general.invoke_slash(
        admin, "schedule daily", time="8am", zone="UTC", channel=news, voice="alice"
    ).wait_for_reply()
    await general.invoke_slash(admin, "schedule every", interval="2 days").wait_for_reply()
    assert [
        (schedule.channel_id, schedule.timing, len(schedule.voices))
        for schedule in get_schedules(trained_bot, guild)
    ] == [
        (news.id, Daily(9, 30, "Europe/Berlin"), 1),
        (news.id, Daily(21, 0, "America/New_York"), 1),
        (general.id, Interval(6 * HOUR), 0),
        (news.id, Daily(8, 0, "UTC"), 1),
        (general.id, Interval(48 * HOUR), 0),
    ]
    listed = (await general.invoke_slash(admin, "schedule list").wait_for_reply()).content
    assert listed == (await general.send_and_wait(admin, "!schedule list")).content
    assert f"{news.mention} daily at 09:30 Europe/Berlin, in the voice of {alice.mention}" in listed

    assert "no such schedule" in (await general.send_and_wait(admin, "!schedule off 6")).content
    assert (
        "Removed 1 "
        in (await general.invoke_slash(admin, "schedule off", which="3").wait_for_reply()).content
    )
    assert "Removed 3 " in (await general.send_and_wait(admin, f"!schedule off {news.mention}")).content
    assert "Removed 1 " in (await general.send_and_wait(admin, "!schedule off")).content
    assert not get_schedules(trained_bot, guild)


async def test_invalid_arguments_create_no_schedule(trained_bot, guild, general, alice):
    thread, forum = general.add_thread("side"), guild.add_channel("forum", kind=ChannelType.forum)
    for arguments, hint in {
        "daily": "help schedule",
        "daily 9:30": "time zone",
        "every 5m": "from 30 minutes",
        "every 6h nobody": "put `about` before it",
        "every 6h alise": "Did you mean alice?",
        "every friday": "Add a time",
        "every 6h guess alice": "only an archive",
        "every 6h guess about rust": "only an archive",
        f"every 6h about {'rust ' * 30}": "100 characters",
        "sometimes": "Say when",
        f"every 6h {thread.mention}": "text channel",
        f"every 6h {forum.mention}": "text channel",
        "every 6h <#123>": "text channel",
    }.items():
        assert hint in (await general.send_and_wait(guild.owner, f"!schedule {arguments}")).content
    for arguments in ("", "6h", "every 6h", "daily 9 UTC", "off"):
        assert "Manage Server" in (await general.send_and_wait(alice, f"!schedule {arguments}")).content
    for name, options in {"list": {}, "every": {"interval": "6h"}, "off": {}}.items():
        assert (
            "Manage Server"
            in (await general.invoke_slash(alice, f"schedule {name}", **options).wait_for_reply()).content
        )
    assert not get_schedules(trained_bot, guild)


async def test_zones_are_suggested(bot, guild, general):
    assert "Europe/Berlin" in str(
        await general.request_autocomplete(guild.owner, "schedule daily", "zone", zone="ber")
    )


async def test_the_admin_and_the_bot_both_need_send_permission(trained_bot, guild, general):
    admin = guild.add_member("ada", guild.add_role("staff", manage_guild=True))
    rules = guild.add_channel("rules", overwrites={guild.everyone: PermissionOverwrite(send_messages=False)})
    for channel in (rules, add_private_channel(guild)):
        assert (
            "post yourself"
            in (await general.send_and_wait(admin, f"!schedule every 6h {channel.mention}")).content
        )
    assert (
        "I can't post"
        in (await general.send_and_wait(guild.owner, f"!schedule every 6h {rules.mention}")).content
    )
    assert not get_schedules(trained_bot, guild)


async def test_a_duplicate_schedule_is_replaced_and_the_count_is_limited(trained_bot, guild, general):
    for hours in (1, *range(1, 11)):
        assert (
            "I will post" in (await general.send_and_wait(guild.owner, f"!schedule every {hours}h")).content
        )
    assert "can have 10" in (await general.send_and_wait(guild.owner, "!schedule every 11h")).content


async def test_a_schedule_posts_exactly_once_after_a_restart(run_bot, discord_server, guild, general):
    async with run_bot(archives_only=True) as bot:
        await import_attachments(general, guild.owner, ARCHIVE, f"{discord_server.bot.mention} feed")
        await general.invoke_slash(
            guild.owner, "schedule every", interval="1h", voice="talk"
        ).wait_for_reply()
        await bot.client.guild_states[guild.id].records.update(
            SCHEDULES, lambda old: (replace(old[0], due_at=time.time() + 30),)
        )
        due = get_schedules(bot, guild)[0].due_at
    async with run_bot(archives_only=True) as bot:
        (post,) = await run_schedules_at(bot, guild, due)
        assert "in the voice of talk" in post.content and "Again" in post.buttons
    async with run_bot(archives_only=True) as bot:
        assert await run_schedules_at(bot, guild, due + 1) == []
        assert await run_schedules_at(bot, guild, due + 100.5 * HOUR) == []
        assert len(await run_schedules_at(bot, guild, due + 101 * HOUR + 5 * MINUTE)) == 1


async def test_the_timer_loop_runs_due_schedules(trained_bot, discord_server, guild, general):
    await general.send_and_wait(guild.owner, "!schedule every 1h")
    await trained_bot.client.guild_states[guild.id].records.update(
        SCHEDULES, lambda old: (replace(old[0], due_at=time.time()),)
    )
    trained_bot.client.get_cog("ScheduleRunner").poll_schedules.change_interval(seconds=0.05)
    assert (
        "Again"
        in (await discord_server.wait_for_reply(predicate=lambda reply: reply.reply_to is None)).buttons
    )


async def test_posts_are_not_repeated_across_restarts(run_bot, guild, general, alice):
    files = {"few.txt": b"the cat sat on the red mat today\na dog slept on the red sofa again\n"}
    posted_texts = []
    for _ in range(4):
        async with run_bot() as bot:
            if not posted_texts:
                await import_attachments(general, guild.owner, files)
                await general.send_and_wait(guild.owner, "!schedule every 1h")
            general.send_message(alice, "still here")
            await bot.wait_until_idle()
            posted_texts += [post.content for post in await run_next_schedule(bot, guild)]
            assert bot.client.guild_states[guild.id].records[RECENT_DIGESTS] == tuple(
                map(compute_digest, posted_texts)
            )
    assert len(set(posted_texts)) == len(posted_texts) >= 2


@pytest.mark.parametrize("archives_only", [False, True])
async def test_a_schedule_pauses_in_an_inactive_channel(
    start_bot, discord_server, guild, general, alice, archives_only
):
    other, robot = guild.add_channel("other"), guild.add_bot("robot")
    bot = await start_bot(archives_only=archives_only)
    await import_attachments(general, guild.owner, ARCHIVE, f"{discord_server.bot.mention} feed")
    await general.invoke_slash(guild.owner, "schedule every", interval="1h").wait_for_reply()
    for resume_schedule in (
        lambda _: general.send_message(alice, "morning"),
        lambda post: post.click_button(alice, "Why"),
    ):
        posts = []
        for _ in range(MAX_UNANSWERED_COUNT + 2):
            other.send_message(alice, "elsewhere")
            general.send_message(robot, "beep")
            posts += await run_next_schedule(bot, guild)
        assert ["pause" in post.content for post in posts] == [False, False, True]
        assert "Paused" in (await other.invoke_slash(guild.owner, "schedule list").wait_for_reply()).content
        resume_schedule(posts[-1])
        await wait_until(lambda: not get_schedules(bot, guild)[0].is_paused)


async def test_mutes_opt_outs_and_deleted_channels(trained_bot, discord_server, guild, general, alice):
    news, state = guild.add_channel("news"), trained_bot.client.guild_states[guild.id].records
    await general.send_and_wait(guild.owner, f"!schedule every 1h {news.mention} {alice.mention}")
    await state.update(MUTES, lambda mutes: mutes.set_expiry([news.id], time.time() + HOUR))
    assert await run_next_schedule(trained_bot, guild) == []
    assert "muted" in (await general.send_and_wait(guild.owner, "!schedule")).content
    await state.update(MUTES, lambda mutes: mutes.set_expiry([news.id], 0))
    assert [post.channel for post in await run_next_schedule(trained_bot, guild)] == [news]
    await general.send_and_wait(alice, "!optout")
    assert await run_next_schedule(trained_bot, guild) == []
    assert "would be skipped" in (await general.send_and_wait(guild.owner, "!schedule")).content
    news.delete()
    assert await run_next_schedule(trained_bot, guild) == []
    assert not get_schedules(trained_bot, guild) and not discord_server.api_errors


async def test_hidden_channels_stay_hidden(trained_bot, guild, general, alice):
    mods, bob = add_private_channel(guild), guild.add_member("bob")
    for line in make_marked_texts("zebra"):
        mods.send_message(bob, line)
    await trained_bot.wait_until_idle()
    await mods.send_and_wait(guild.owner, f"!schedule every 1h {general.mention} about zebra")
    await mods.send_and_wait(guild.owner, f"!schedule every 99h {bob.mention} about okapi")
    listed = (await general.send_and_wait(guild.owner, "!schedule")).content
    assert mods.mention not in listed and bob.mention not in listed and "okapi" not in listed
    assert "nothing new to say on that topic" in listed
    private = await general.invoke_slash(guild.owner, "schedule list").wait_for_reply()
    assert private.ephemeral and mods.mention in private.content
    for _ in range(10):
        general.send_message(alice, "!about")
        await trained_bot.discord_server.wait_for_reply("markov-bot")
        (post,) = await run_next_schedule(trained_bot, guild)
        assert "zebra" not in post.content


async def test_weekdays_topics_and_guesses_survive_a_restart(run_bot, guild, general):
    admin, friday = guild.owner, Daily(18, 0, "America/New_York", (4,))
    async with run_bot() as bot:
        await import_attachments(general, admin, AUTHORS_ARCHIVE)
        reply = await general.send_and_wait(admin, "!schedule every friday 6pm EST")
        assert "every Friday at 18:00 America/New York" in reply.content
        for arguments in (
            *("every 6h about rust", "every 7h as ann about green tea", 'every 8h about "rust" as ann'),
            *("weekly", "weekly guess from:tales"),
        ):
            await general.send_and_wait(admin, f"!schedule {arguments}")
        await general.invoke_slash(
            admin, "schedule weekly", days="sat, sun", time="9am", zone="UTC", guess=True
        ).wait_for_reply()
        await general.invoke_slash(
            admin, "schedule every", interval="9h", voice="ann", topic="tea"
        ).wait_for_reply()
        schedules = get_schedules(bot, guild)
    assert [(entry.timing, len(entry.voices), entry.topic, entry.is_guess) for entry in schedules] == [
        (friday, 0, "", False),
        (Interval(6 * HOUR), 0, "rust", False),
        (Interval(7 * HOUR), 1, "green tea", False),
        (Interval(8 * HOUR), 1, "rust", False),
        (Interval(168 * HOUR), 1, "", True),
        (Daily(9, 0, "UTC", (5, 6)), 0, "", True),
        (Interval(9 * HOUR), 1, "tea", False),
    ]
    async with run_bot() as bot:
        await general.send_and_wait(admin, "!schedule")
        assert get_schedules(bot, guild) == schedules


async def test_a_topic_is_used_until_it_is_blocked_and_never_logged(bot, guild, general, caplog):
    caplog.set_level("DEBUG", "bot")
    caplog.set_level("DEBUG", "markov")
    await import_attachments(general, guild.owner, AUTHORS_ARCHIVE)
    reply = await general.send_and_wait(guild.owner, "!schedule every 1h about knitting")
    assert "about “knitting”" in reply.content and "nothing new" not in reply.content
    for _ in range(2):
        (post,) = await run_next_schedule(bot, guild)
        assert "knitting" in post.content
    await general.send_and_wait(guild.owner, "!block knitting")
    (post,) = await run_next_schedule(bot, guild)
    assert "knitting" not in post.content
    for command in ("!schedule", "!schedule every 2h about knitting"):
        reply = await general.send_and_wait(guild.owner, command)
        assert "blocked phrase" in reply.content and "knitting" not in reply.content
    assert "knitting" not in caplog.text


async def test_a_topic_is_shown_as_text(trained_bot, guild, general):
    reply = await general.send_and_wait(guild.owner, "!schedule every 1h about **rust** `!tweet`")
    assert r"\*\*rust\*\* \`!tweet\`" in reply.content


async def test_a_scheduled_round_can_be_played_and_pauses(bot, guild, general, alice):
    assert (
        "would be skipped" in (await general.send_and_wait(guild.owner, "!schedule every 1h guess")).content
    )
    assert await run_next_schedule(bot, guild) == []
    await import_attachments(general, guild.owner, AUTHORS_ARCHIVE)
    records = bot.client.guild_states[guild.id].records
    (question,) = await run_next_schedule(bot, guild)
    (game_round,) = records[ROUNDS].values()
    assert game_round.ends_at - time.time() == pytest.approx(10 * MINUTE, abs=30)
    assert (
        "You guessed"
        in (await question.click_button(alice, next(iter(question.buttons))).wait_for_reply()).content
    )
    assert "Whose voice" in (await general.send_and_wait(alice, "!guess")).content

    reply_counts = []
    for _ in range(MAX_UNANSWERED_COUNT + 1):
        await records.update(ROUNDS, lambda _: {})
        reply_counts.append(len(await run_next_schedule(bot, guild)))
    assert reply_counts == [1, 1, 2, 0] and "pause" in bot.discord_server.replies[-1].content


async def test_a_guess_at_the_removal_command_gets_the_help_page(trained_bot, guild, general):
    await general.send_and_wait(guild.owner, "!schedule every 6h")
    for arguments in ("remove 1", "Delete", "stop"):
        assert (
            "`!schedule off 2`"
            in (await general.send_and_wait(guild.owner, f"!schedule {arguments}")).content
        )
    assert len(get_schedules(trained_bot, guild)) == 1
