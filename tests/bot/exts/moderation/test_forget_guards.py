"""What `!forget` and `!optout` erase besides published posts, and what their replies must not reveal."""

import pytest

from bot.guilds.guess_state import LEADERBOARD
from bot.guilds.tasks import IMPORT_TASK
from markov.games.scoreboard import Score
from markov.importing import batches
from markov.storage.store import ImportSession
from tests.bot.helpers import TRAINING_TEXTS, add_private_channel, contains_word, wait_until
from tests.bot.setup_helpers import can_post, click_and_wait, click_learn_all, create_cafe
from tests.support.stores import import_records

FIRST_TEXT = "the mayor keeps a badger in the old town hall"
SECOND_TEXT = "my aunt was seen in the old wardrobe with a trombone"
SPLICED_TEXT = "the mayor keeps a badger in the old wardrobe with a trombone"


@pytest.fixture
def moderator(guild):
    return guild.add_member("mo", guild.add_role("Mod", manage_messages=True))


@pytest.fixture
async def message(bot, guild, general, alice):
    """An ingested message by Alice in #general. Learning is enabled in all channels."""
    await general.send_and_wait(guild.owner, "!learn on all")
    message = general.send_message(alice, FIRST_TEXT)
    await bot.wait_until_idle()
    return message


async def confirm_forget(channel, requester, arguments):
    prompt = await channel.send_and_wait(requester, f"!forget {arguments}")
    return await prompt.click_button(requester, "Forget").wait_for_reply("Forgot")


@pytest.mark.parametrize("target", ["member", "channel", "all"])
async def test_forget_purges_the_file_and_scores_and_an_edit_restores_nothing(
    bot, message, guild, general, alice, tmp_path, target
):
    records = bot.client.guild_states[guild.id].records
    scores = (Score(general.id, alice.id, 1, 1), Score(general.id, guild.owner.id, 1, 1))
    await records.update(LEADERBOARD, lambda _: scores)
    arguments, expected_scores = {
        "member": (alice.mention, scores[1:]),
        "channel": (general.mention, scores),
        "all": ("all", ()),
    }[target]
    assert contains_word(tmp_path / "data", "badger")
    await confirm_forget(general, guild.owner, arguments)
    assert not contains_word(tmp_path / "data", "badger")
    assert records[LEADERBOARD] == expected_scores
    message.edit(SECOND_TEXT)
    assert await bot.read_texts(guild) == []


async def test_slash_optout_is_ephemeral_and_an_edit_after_optin_restores_nothing(
    bot, message, guild, general, alice
):
    records = bot.client.guild_states[guild.id].records
    await records.update(LEADERBOARD, lambda _: (Score(general.id, alice.id, 1, 1),))
    for command in ("optout", "optin"):
        assert (await general.invoke_slash(alice, command).wait_for_reply()).ephemeral
        assert not records[LEADERBOARD]
    message.edit(SECOND_TEXT)
    assert await bot.read_texts(guild) == []


async def test_forget_rejects_several_targets_and_unparsed_text(bot, guild, general, alice):
    for arguments in (f"{alice.mention} {general.mention}", f"{alice.mention} since yesterday"):
        reply = await general.send_and_wait(guild.owner, f"!forget {arguments}")
        assert "didn't understand" in reply.content and not reply.buttons


async def test_matches_are_searched_again_on_confirmation(bot, message, guild, general, alice):
    prompt = await general.send_and_wait(guild.owner, "!forget matching:badger")
    general.send_message(alice, "another badger")
    await bot.wait_until_idle()
    await prompt.click_button(guild.owner, "Forget").wait_for_reply("Forgot")
    assert await bot.read_texts(guild) == []


@pytest.mark.parametrize("target", ["member", "phrase"])
async def test_a_moderators_erasure_applies_to_readable_channels_of_a_running_import(
    bot, message, guild, general, alice, moderator, monkeypatch, target
):
    private_channel = add_private_channel(guild)
    records = [
        {"text": f"{channel.name} zebra {index}", "user_id": str(alice.id), "channel_id": str(channel.id)}
        for index in range(4)
        for channel in (general, private_channel)
    ]
    add_posts = ImportSession.add_posts

    async def add_posts_and_forget(*arguments):
        monkeypatch.setattr(ImportSession, "add_posts", add_posts)
        filter_result = await add_posts(*arguments)
        await confirm_forget(general, moderator, alice.mention if target == "member" else "matching:zebra")
        return filter_result

    monkeypatch.setattr(batches, "_MAX_GROUP_POST_COUNT", 2)
    monkeypatch.setattr(batches, "_BATCH_GROUPS", 1)
    monkeypatch.setattr(ImportSession, "add_posts", add_posts_and_forget)
    await import_records(bot.client.stores[guild.id], "export", records)
    imported_texts = [text for text in await bot.read_texts(guild) if "zebra" in text]
    assert imported_texts == [f"mods zebra {index}" for index in range(4)]


async def test_forget_all_cancels_an_import_that_has_staged_nothing(bot, message, guild, general, tmp_path):
    async with bot.client.stores[guild.id]._acquire_import_lock(wait=True):
        await general.send_and_wait(guild.owner, "!feed", files={"tales.txt": SECOND_TEXT.encode()})
        await wait_until(lambda: list(tmp_path.glob("data/upload-*/0/tales.txt")))
        await confirm_forget(general, guild.owner, "all")
        assert not bot.client.guild_states[guild.id].tasks.is_running(IMPORT_TASK)
    assert await bot.read_texts(guild) == []


async def test_a_moderator_can_erase_earlier_chat_that_archives_only_no_longer_uses(
    run_bot, guild, general, alice, moderator
):
    async with run_bot() as bot:
        await general.send_and_wait(guild.owner, "!learn on")
        general.send_message(alice, FIRST_TEXT)
        await bot.wait_until_idle()
    async with run_bot(archives_only=True) as bot:
        assert (
            "only learn from files" in (await general.invoke_slash(alice, "tweet").wait_for_reply()).content
        )
        prompt = await general.invoke_slash(moderator, "forget", member=alice).wait_for_reply()
        await prompt.click_button(moderator, "Forget").wait_for_reply("Forgot")
        assert await bot.read_texts(guild) == []


async def test_a_confirmation_reveals_nothing_of_a_hidden_channel(bot, message, guild, general, alice):
    private_channel = add_private_channel(guild)
    private_channel.send_message(alice, SECOND_TEXT)
    manager = guild.add_member("nina", guild.add_role("Manager", manage_guild=True))
    await bot.wait_until_idle()
    for arguments, expected in (
        (private_channel.mention, "from that channel? That is 0 posts"),
        ("all", "That is 1 post,"),
        (f"matching:{SPLICED_TEXT}", "That is 0 posts"),
    ):
        assert expected in (await general.send_and_wait(manager, f"!forget {arguments}")).content
    prompt = await general.invoke_slash(manager, "forget", matching="trombone").wait_for_reply()
    assert "That is 0 posts" in prompt.content and "aunt" not in prompt.content


@pytest.mark.parametrize("target", ["member", "phrase", "channel", "all"])
async def test_a_result_reveals_nothing_of_a_hidden_channel(bot, message, guild, general, alice, target):
    private_channel, author = add_private_channel(guild), guild.add_member("bob")
    manager = guild.add_member("nina", guild.add_role("Manager", manage_guild=True))
    arguments = {
        "member": author.mention,
        "phrase": "matching:trombone",
        "channel": private_channel.mention,
        "all": "all",
    }[target]
    results = []
    for hidden_texts in ([], [SECOND_TEXT]):
        for text in hidden_texts:
            general.send_message(alice, FIRST_TEXT)
            private_channel.send_message(author, text)
        assert (SECOND_TEXT in await bot.read_texts(guild)) == bool(hidden_texts)
        results.append((await confirm_forget(general, manager, arguments)).content)
    assert results[0] == results[1] and "plus any in private channels" in results[0]
    assert SECOND_TEXT not in await bot.read_texts(guild)


async def test_the_preview_rechecks_the_rank(message, guild, general, moderator):
    prompt = await general.send_and_wait(moderator, "!forget matching:badger")
    guild.set_roles(moderator)
    assert (
        "Manage Messages" in (await prompt.click_button(moderator, "Show matches").wait_for_reply()).content
    )


async def test_a_review_omits_the_current_channel_without_read_message_history(
    bot, message, general, moderator
):
    general.set_permissions(moderator, read_message_history=False)
    await bot.wait_until_idle()
    review = await general.invoke_context_menu(moderator, "Forget this", message).wait_for_reply()
    assert "can't trace" in review.content


async def test_a_review_is_ephemeral_purges_the_file_and_keeps_a_members_message(
    message, general, moderator, tmp_path
):
    review = await general.invoke_context_menu(moderator, "Forget this", message).wait_for_reply()
    assert review.ephemeral and "Just delete the post" not in review.buttons
    await review.click_button(moderator, "Erase them").wait_for_reply("Forgot 1 message.")
    assert message.exists and not contains_word(tmp_path / "data", "badger")


async def test_an_audience_override_does_not_show_a_moderator_a_hidden_channel(start_bot, discord_server):
    cafe = create_cafe(discord_server)
    moderator = cafe.guild.add_member("mo", cafe.mod)
    cafe.general.set_permissions(moderator, view_channel=False)
    await start_bot()
    await click_and_wait(await click_learn_all(cafe.bots, cafe.admin), cafe.admin, "Allow anyway")
    assert await can_post(cafe.bots, moderator)
    post = cafe.bots.send_message(discord_server.bot, TRAINING_TEXTS[0])
    for member, is_shown in ((cafe.admin, True), (moderator, False)):
        review = await cafe.bots.invoke_context_menu(member, "Forget this", post).wait_for_reply()
        assert (cafe.general.mention in review.content) == is_shown


async def test_a_running_backfill_skips_a_forgotten_member(bot, discord_server, guild, general, alice):
    general.fill_history(alice, [FIRST_TEXT])
    general.fill_history(guild.owner, [SECOND_TEXT])
    await general.send_and_wait(guild.owner, "!learn on")
    outage = discord_server.inject_fault(503, path="/messages", method="GET", times=None)
    await general.send_and_wait(guild.owner, "!learn history")
    await discord_server.wait_until(lambda: outage.hit_count)
    await confirm_forget(general, guild.owner, alice.mention)
    outage.clear()
    await discord_server.wait_for_reply("History read")
    assert await bot.read_texts(guild) == [SECOND_TEXT]
