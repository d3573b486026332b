"""Stored wall-clock times, when the host's clock jumps by 30 days."""

import time

import pytest

from bot.guilds.guess_state import ROUNDS, Round
from markov.schedules.timing import DAY
from tests.markov.games.sample_posts import HOBBIES, generate_posts

from .exts.admin.test_schedule import get_schedules, run_schedules_at
from .helpers import import_attachments, make_author_csv


def shift_host_clock(monkeypatch, seconds):
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9 + seconds)


async def test_schedule_posts_after_the_clock_is_corrected(trained_bot, guild, general):
    await general.send_and_wait(guild.owner, "!schedule every 1h")
    due_at = get_schedules(trained_bot, guild)[0].due_at
    assert not await run_schedules_at(trained_bot, guild, due_at + 30 * DAY)
    assert not await run_schedules_at(trained_bot, guild, due_at - 600)
    assert len(await run_schedules_at(trained_bot, guild, due_at + 1)) == 1


@pytest.mark.parametrize(
    ("shift_at_removal", "shift_at_restart"), [(0, 30 * DAY), (30 * DAY, 0), (-30 * DAY, 0), (0, -30 * DAY)]
)
async def test_grace_period_ignores_the_host_clock(
    run_bot, discord_server, guild, general, monkeypatch, shift_at_removal, shift_at_restart
):
    async with run_bot() as bot:
        path = bot.client.stores[guild.id].path
        await general.send_and_wait(guild.owner, "!learn on")
        shift_host_clock(monkeypatch, shift_at_removal)
        guild.remove_bot()
        await bot.wait_until_idle()
    shift_host_clock(monkeypatch, shift_at_restart)
    for elapsed_days, expected_exists in ((2.9, True), (3.1, False)):
        discord_server.clock_offset = elapsed_days * DAY
        async with run_bot() as bot:
            await bot.wait_until_idle()
        assert path.exists() == expected_exists


async def test_grace_period_ends_without_a_request_or_a_restart(trained_bot, guild, monkeypatch):
    path = trained_bot.client.stores[guild.id].path
    guild.remove_bot()
    await trained_bot.wait_until_idle()
    for elapsed_days, expected_exists in ((2.9, True), (3.1, False)):
        monkeypatch.setattr(
            "bot.core.clock.monotonic", lambda days=elapsed_days: time.monotonic() + days * DAY
        )
        await trained_bot.client.get_cog("GuildRetention").sweep_guilds()
        assert path.exists() == expected_exists


async def test_round_with_a_future_end_does_not_block_the_channel(bot, guild, general, alice):
    csv_text = make_author_csv({name: generate_posts(name) for name in HOBBIES})
    await import_attachments(general, guild.owner, {"tales.csv": csv_text.encode()})
    stale_round = Round(1, general.id, time.time() + 30 * DAY, 0, 0, 0)
    await bot.client.guild_states[guild.id].records.update(ROUNDS, lambda _: {1: stale_round})
    assert "Whose voice" in (await general.send_and_wait(alice, "!guess from:tales")).content
