"""A reply is posted at most once, and a failed upload is reported."""

import aiohttp
import pytest

from bot.core.messaging import MAX_MESSAGE_LENGTH, Attachment, Reply, send_reply
from bot.discord_compat import get_handler_tasks
from tests.bot.helpers import wait_until


@pytest.mark.parametrize("attachment", [None, Attachment("a.txt", b"content")])
@pytest.mark.parametrize("after_commit", [False, True])
async def test_a_retry_posts_once_with_its_file(bot, discord_server, general, attachment, after_commit):
    discord_server.inject_fault(503, path="/messages$", method="POST", after_commit=after_commit)
    message = await send_reply(bot.client.get_channel(general.id), Reply("text", attachment), "!")
    (reply,) = discord_server.replies
    assert (reply.message.id, reply.content) == (message.id, "text")
    assert reply.files == ({"a.txt": b"content"} if attachment else {})


async def test_mydata_reports_a_rejected_upload_ephemerally(trained_bot, discord_server, general, alice):
    discord_server.file_size_limit = 10
    reply = await general.invoke_slash(alice, "mydata").wait_for_reply()
    assert reply.ephemeral and not reply.files and "refused the file" in reply.content


async def test_mydata_keeps_its_file_after_a_transient_error(trained_bot, discord_server, general, alice):
    fault = discord_server.inject_fault(503, path="/@original$", method="PATCH")
    reply = await general.invoke_slash(alice, "mydata").wait_for_reply()
    assert fault.hit_count and reply.files and "refused" not in reply.content


async def test_the_upload_notice_survives_truncation(bot, discord_server, guild, general):
    general.set_permissions(guild.bot_role, attach_files=False)
    await discord_server.wait_until_parsed()
    await send_reply(
        bot.client.get_channel(general.id),
        Reply("word " * MAX_MESSAGE_LENGTH, Attachment("a.txt", b"x")),
        "!",
    )
    assert "refused the file" in discord_server.replies[0].content and not discord_server.api_errors


async def test_a_failed_placeholder_deletion_does_not_repeat_the_reply(
    trained_bot, discord_server, general, alice, monkeypatch
):
    monkeypatch.setattr("bot.core.context._DEFER_AFTER_SECONDS", 0)
    fault = discord_server.inject_fault(503, path="/@original$", method="DELETE")
    interaction = general.invoke_slash(alice, "tweet", author="nobody")
    await discord_server.wait_until(lambda: fault.hit_count)
    await trained_bot.wait_until_idle()
    assert sum("know that name" in reply.content for reply in interaction.replies) == 1


@pytest.mark.parametrize("status", [500, 502, 429])
async def test_a_follow_up_is_posted_once(trained_bot, discord_server, general, alice, monkeypatch, status):
    monkeypatch.setattr("bot.core.context._DEFER_AFTER_SECONDS", 0)
    fault = discord_server.inject_fault(status, path="^/webhooks/", method="POST", after_commit=status != 429)
    interaction = general.invoke_slash(alice, "tweet", author="nobody")
    await discord_server.wait_until(lambda: fault.hit_count)
    await wait_until(lambda: not get_handler_tasks())
    assert sum("know that name" in reply.content for reply in interaction.replies) == 1


async def test_a_follow_up_is_posted_once_after_a_reset(trained_bot, general, alice, monkeypatch):
    start_response, reset_responses = aiohttp.ClientResponse.start, []

    async def reset_first_follow_up(response, connection):
        await start_response(response, connection)
        if response.method == "POST" and "webhooks" in response.url.parts and not reset_responses:
            reset_responses.append(response)
            raise aiohttp.ClientOSError(10054, "WSAECONNRESET")

    monkeypatch.setattr("bot.core.context._DEFER_AFTER_SECONDS", 0)
    monkeypatch.setattr(aiohttp.ClientResponse, "start", reset_first_follow_up)
    interaction = general.invoke_slash(alice, "tweet", author="nobody")
    await wait_until(lambda: reset_responses and not get_handler_tasks())
    assert sum("know that name" in reply.content for reply in interaction.replies) == 1


async def test_no_request_is_sent_to_a_locked_thread(bot, discord_server, guild, general):
    thread = general.add_thread("locked")
    thread.edit(locked=True)
    thread.send_message(guild.owner, "!about")
    await bot.wait_until_idle()
    assert (discord_server.replies, discord_server.api_errors) == ([], [])
    guild.bot_role.edit(manage_threads=True)
    assert "markov-bot" in (await thread.send_and_wait(guild.owner, "!about")).content


@pytest.mark.parametrize(("scope", "expected_count"), [("global", 1), ("user", 1), (None, 0)])
async def test_a_reply_is_retried_after_429s_but_not_after_a_ban(
    bot, discord_server, general, scope, expected_count
):
    discord_server.inject_fault(429, path="/messages$", method="POST", times=12, scope=scope)
    await send_reply(bot.client.get_channel(general.id), Reply("text"), "!")
    assert len(discord_server.replies) == expected_count


async def test_pending_requests_share_one_typing_indicator(
    trained_bot, discord_server, general, alice, monkeypatch
):
    monkeypatch.setattr("bot.core.context._DEFER_AFTER_SECONDS", 0)
    for _ in range(5):
        general.send_message(alice, "!tweet")
    await trained_bot.wait_until_idle()
    assert discord_server.typing_channels == [general]
