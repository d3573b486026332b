"""Parsing of names and topics after a command or a mention."""

import pytest

from tests.bot.helpers import (
    TRAINING_TEXTS,
    add_private_channel,
    import_attachments,
    make_author_csv,
    make_marked_texts,
)
from tests.bot.ingest_helpers import run_backfill


def extract_voices(reply):
    remark = reply.content.partition("-# Generated in the voice of ")[2].partition(". Not a real")[0]
    return remark.split(" + ") if remark else []


@pytest.fixture
async def people(bot, guild, general):
    """An archive, and members known only from history, whose names are therefore not cached."""
    people = {
        "bob": guild.add_member("bob_1984", nick="Big Zoë"),
        "cat": guild.add_member("catherine", global_name="Kit"),
        "carl": guild.add_member("carl"),
    }
    for member in people.values():
        general.fill_history([member], TRAINING_TEXTS)
    await general.send_and_wait(guild.owner, "!learn on all")
    await run_backfill(general)
    await import_attachments(
        general, guild.owner, {"minutes.csv": make_author_csv({"Ann Lee": TRAINING_TEXTS})}
    )
    return people


async def test_every_way_to_name_a_voice(people, general):
    bob, cat, carl = (member.mention for member in people.values())
    for arguments, voices in {
        "me": [carl],
        "about me": [carl],
        "as bob_1984": [bob],
        "like BIG ZOE": [bob],
        "as big": [bob],
        "@kit": [cat],
        "author:cath": [cat],
        "from:Kit": [cat],
        "as ann lee": ["Ann Lee"],
        'author:"ann lee"': ["Ann Lee"],
        "as minu": ["minutes"],
        "Minutes": ["minutes"],
        "me vs kit": [carl, cat],
        "kit vs. carl": [cat, carl],
        f"{bob} and {cat}": [bob, cat],
        "as kit and carl": [cat, carl],
        "classic as kit": [cat],
        "kit and carl": [cat, carl],
        "ann vs bob": ["Ann Lee", bob],
        "as kit, carl and bob": [cat, carl, bob],
        "by carl": [carl],
        "from minutes": ["minutes"],
    }.items():
        reply = await general.send_and_wait(people["carl"], f"!tweet {arguments}")
        assert extract_voices(reply) == voices, arguments
        assert "nothing new" not in reply.content, arguments


async def test_a_topic_beside_a_voice(people, general, alice):
    for arguments in (
        "as kit pizza",
        "as kit about pizza",
        "pizza as kit",
        "@kit pizza",
        "pizza like kit",
        "as cath pizza",
    ):
        reply = await general.send_and_wait(alice, f"!tweet {arguments}")
        assert "pizza" in reply.content and extract_voices(reply) == [people["cat"].mention], arguments


async def test_ordinary_words_stay_a_topic(people, bot, guild, general, alice):
    general.send_message(guild.add_member("pizzalover", nick="The Rock"), TRAINING_TEXTS[0])
    await bot.wait_until_idle()
    for arguments in (
        "I like pizza",
        "i like carl",
        "things like pizza",
        "as the mayor",
        "the and carl",
        "pizza from carl",
        "carl stole the pizza",
        "like a pizza",
        "pizza vs kettle",
        "give me pizza",
        "pizza and kettle",
        "minu pizza",
    ):
        reply = await general.send_and_wait(alice, f"!tweet {arguments}")
        assert extract_voices(reply) == [] and "Again" in reply.buttons, arguments


async def test_an_ambiguous_name_prompts_for_a_choice(people, discord_server, guild, general, alice):
    question = await general.send_and_wait(alice, "!tweet as ca")
    assert set(question.buttons) == {"Kit (@catherine)", "carl (@carl)"}
    assert "who asked" in (await question.click_button(guild.owner, "carl (@carl)").wait_for_reply()).content
    question.click_button(alice, "carl (@carl)")
    assert extract_voices(await discord_server.wait_for_reply("Generated")) == [people["carl"].mention]


async def test_a_name_reveals_nothing_of_a_hidden_channel(people, bot, guild, general, alice):
    hidden_member = guild.add_member("carlotta")
    mods = add_private_channel(guild)
    questions = ["!tweet as carlotta", "!tweet @carlo", "!tweet as nobody"]
    expected = [(await general.send_and_wait(alice, question)).content for question in questions]
    for line in make_marked_texts("secret"):
        mods.send_message(hidden_member, line)
    await bot.wait_until_idle()
    assert [(await general.send_and_wait(alice, question)).content for question in questions] == expected
    assert all("don't know that name" in answer for answer in expected)
    assert extract_voices(await general.send_and_wait(alice, "!tweet as carl")) == [people["carl"].mention]


async def test_a_member_beyond_the_first_hundred_is_found(bot, guild, general, alice):
    general.fill_history([guild.add_member(f"talker{n}") for n in range(110)], TRAINING_TEXTS * 110)
    general.fill_history([quiet := guild.add_member("quentin")], TRAINING_TEXTS[:12])
    await general.send_and_wait(guild.owner, "!learn on")
    await run_backfill(general)
    assert quiet.mention in (await general.send_and_wait(alice, "!chain as quen")).content


async def test_a_bare_name_beyond_the_first_hundred_is_a_voice(bot, discord_server, guild, general, alice):
    members = [guild.add_member(f"talker{n}") for n in range(100)]
    quiet_members = [guild.add_member(name) for name in ("quentin", "rosa", "sam", "tess")]
    for member in (*members, *quiet_members):
        general.fill_history([member], TRAINING_TEXTS)
    await general.send_and_wait(guild.owner, "!learn on")
    await run_backfill(general)
    for arguments in ("a long day", "about pizza", "pizza...", "me"):
        await general.send_and_wait(alice, f"!tweet {arguments}")
    assert not any(request.path.endswith("/members/search") for request in discord_server.requests)
    for member, suffix in zip(quiet_members, ("", "!", " pizza", " about the rain"), strict=True):
        reply = await general.send_and_wait(alice, f"!tweet {member.name}{suffix}")
        assert extract_voices(reply) == [member.mention]
    discord_server.inject_fault(403, path="/members/search")
    assert "pizza" in (await general.send_and_wait(alice, "!tweet pizza")).content


async def test_direction_marks_in_a_name_reach_no_reply(bot, guild, general, alice):
    await import_attachments(
        general, guild.owner, {"x.csv": make_author_csv({"Ev\u202eil\x07 Twin": TRAINING_TEXTS})}
    )
    assert extract_voices(await general.send_and_wait(alice, "!tweet as evil")) == ["Evil Twin"]


async def test_punctuation_after_a_command_and_the_bare_mode(trained_bot, general, alice):
    for arguments in ("!tweet.", "!tweet classic", "!Tweet!"):
        reply = await general.send_and_wait(alice, arguments)
        assert "Again" in reply.buttons and "-#" not in reply.content


async def test_chat_after_a_mention_is_not_parsed_as_a_command(trained_bot, discord_server, guild, general):
    for text in (
        "forget it",
        "stats are boring",
        "help me choose a pizza :)",
        "help me",
        "feed me",
        "block party tonight",
        "learn on the job",
        "ignore that",
        "note: mute is boring",
        "mute yourself",
        "schedule a meeting",
    ):
        assert (
            "Again"
            in (await general.send_and_wait(guild.owner, f"{discord_server.bot.mention} {text}")).buttons
        ), text
    for command in (
        "stats",
        "help !tweet",
        "forget all",
        "chain the",
        "block add x",
        "prefix !",
        "mute for 2 hours",
        "unmute all",
        "schedule weekly friday 6pm EST",
        "schedule weekdays 9am New York about coffee",
        "experiment letters:5000",
    ):
        assert (
            "Again"
            not in (
                await general.send_and_wait(guild.owner, f"{discord_server.bot.mention} {command}")
            ).buttons
        ), command


async def test_names_after_a_mention_make_a_command(people, discord_server, general, alice):
    for arguments, expected in {
        "profile kit": people["cat"].mention,
        "stats carl vs bob": "Together",
        "talk kit": "needs two voices",
        "!tweet as kit": "in the voice of",
    }.items():
        assert (
            expected
            in (await general.send_and_wait(alice, f"{discord_server.bot.mention} {arguments}")).content
        ), arguments
    for arguments in ("talk to me", "profile pic", "guess what"):
        assert (
            "Why" in (await general.send_and_wait(alice, f"{discord_server.bot.mention} {arguments}")).buttons
        ), arguments


async def test_a_name_with_quotes_works_in_a_slash_field(bot, guild, general, alice):
    rows = "".join(f'"Al ""Big"" Lee",{line}\n' for line in TRAINING_TEXTS)
    await import_attachments(general, guild.owner, {"x.csv": f"author,text\n{rows}"})
    [name] = await general.request_autocomplete(alice, "tweet", "author", author="al")
    assert extract_voices(await general.invoke_slash(alice, "tweet", author=name).wait_for_reply()) == [
        'Al "Big" Lee'
    ]


async def test_user_context_menus(trained_bot, guild, general, alice):
    profile = await general.invoke_context_menu(guild.owner, "Profile of their words", alice).wait_for_reply()
    assert alice.mention in profile.content and profile.files
    assert extract_voices(
        await general.invoke_context_menu(guild.owner, "Post in their voice", alice).wait_for_reply()
    ) == [alice.mention]


async def test_a_placeholder_is_filled_with_the_requester_and_why_explains_it(bot, guild, general, alice):
    await general.send_and_wait(guild.owner, "!learn on")
    general.send_message(guild.owner, f"ask {guild.owner.mention} about it")
    await bot.wait_until_idle()
    post = await general.send_and_wait(alice, "!tweet classic")
    assert (post.content, post.allowed_mentions["parse"]) == (f"ask {alice.mention} about it", [])
    assert "not counted" not in (await post.click_button(alice, "Why").wait_for_reply()).content


async def test_a_direct_message_gets_one_line(bot, discord_server, alice):
    assert (
        "only work in servers"
        in (await discord_server.get_dm_channel(alice).send_and_wait(alice, "hello")).content
    )
    discord_server.get_dm_channel(alice).send_message(alice, "hello?")
    await bot.wait_until_idle()
    assert len(discord_server.replies) == 1


async def test_commands_installed_without_the_bot_give_the_invite(bot, discord_server):
    channel = discord_server.add_guild("Bare", bot=False).add_channel("general")
    owner = channel.guild.owner
    requests = [channel.invoke_slash(owner, command) for command in ("learn on", "tweet")]
    for interaction in (*requests, channel.invoke_context_menu(owner, "Post in their voice", owner)):
        reply = await interaction.wait_for_reply()
        assert "oauth2/authorize" in reply.content and reply.ephemeral


async def test_without_chat_a_mention_of_the_bots_role_gets_a_post(
    start_bot, discord_server, guild, general, alice
):
    await start_bot(archives_only=True)
    await import_attachments(
        general, guild.owner, {"talk.txt": "\n".join(TRAINING_TEXTS)}, f"{discord_server.bot.mention} feed"
    )
    assert "Again" in (await general.send_and_wait(alice, f"{guild.bot_role.mention} hello")).buttons


async def test_a_slow_upload_does_not_miss_the_deadline(trained_bot, discord_server, general, alice):
    discord_server.response_deadline, discord_server.upload_seconds = 1.5, 1.6
    reply = await general.invoke_slash(alice, "mydata").wait_for_reply()
    assert reply.ephemeral and reply.files and not discord_server.api_errors


async def test_an_error_after_a_public_deferral_is_ephemeral(
    trained_bot, discord_server, general, alice, monkeypatch
):
    monkeypatch.setattr("bot.core.context._DEFER_AFTER_SECONDS", 0)
    general.invoke_slash(alice, "tweet", author="nobody")
    assert (await discord_server.wait_for_reply("know that name")).ephemeral
    await discord_server.wait_until(lambda: discord_server.deleted_messages)


async def test_autocomplete_lists_each_member_once(people, general, alice):
    assert set(await general.request_autocomplete(alice, "talk", "first", second="")) == {
        "Big Zoë",
        "Kit",
        "carl",
        "minutes",
        "Ann Lee",
    }
    assert await general.request_autocomplete(alice, "tweet", "author", author="cat") == ["catherine"]
    assert await general.request_autocomplete(alice, "profile", "name", name="a") == [
        "Ann Lee",
        "catherine",
        "carl",
    ]


async def test_an_autocompleted_name_resolves(bot, guild, general, alice):
    member = guild.add_member("pair", nick="🔥 Ann & **Bob** 🔥")
    await general.send_and_wait(guild.owner, "!learn on")
    for text in TRAINING_TEXTS:
        general.send_message(member, text)
    await bot.wait_until_idle()
    [name] = await general.request_autocomplete(alice, "profile", "name", name="bob")
    assert (
        member.mention in (await general.invoke_slash(alice, "profile", name=name).wait_for_reply()).content
    )
    assert r"\*\*Bob\*\*" in (await general.send_and_wait(alice, "!profile annbobb")).content


async def test_a_requester_without_posts_is_addressed_directly(people, guild, general, alice):
    for command in ("!tweet me", "!profile", "!talk me carl"):
        assert "no messages from you" in (await general.send_and_wait(alice, command)).content
    assert "from that member" in (await general.send_and_wait(guild.owner, f"!tweet {alice.mention}")).content


async def test_a_bare_name_is_a_voice(people, general, alice):
    bob, cat, carl = (member.mention for member in people.values())
    for arguments, voices in {
        "carl": [carl],
        "Big Zoe!": [bob],
        "ann lee": ["Ann Lee"],
        "short kit": [cat],
        "kit pizza": [cat],
        "kit about the pizza": [cat],
        **{f"kit{separator}carl": [cat, carl] for separator in (" + ", " x ", ", ", "+", ",", " ")},
        "kit, ann & big zoe about pizza": [cat, "Ann Lee", bob],
    }.items():
        reply = await general.send_and_wait(alice, f"!tweet {arguments}")
        assert extract_voices(reply) == voices, arguments
        has_hint = "about" not in arguments and (len(voices) == 1 or arguments == "kit carl")
        assert ("Put `about` before the name" in reply.content) == has_hint, arguments
        assert "pizza" in reply.content or "pizza" not in arguments, arguments


async def test_a_name_that_is_also_a_word_can_be_a_topic(people, bot, guild, general, alice):
    speaker, visitor = guild.add_member("goose"), guild.add_member("kettle")
    for text in TRAINING_TEXTS:
        general.send_message(speaker, text)
    general.send_message(visitor, "hello there")
    await bot.wait_until_idle()
    assert extract_voices(await general.send_and_wait(alice, "!tweet goose")) == [speaker.mention]
    assert "know that name" in (await general.send_and_wait(alice, "!tweet as wild")).content
    for arguments, word in {"about goose": "goose", '"goose"': "goose", "kettle": "kettle"}.items():
        reply = await general.send_and_wait(alice, f"!tweet {arguments}")
        assert word in reply.content and "-#" not in reply.content, arguments
    for arguments in (
        "goose...",
        "goose stole...",
        "kit, carl and the...",
        "goose stole the kettle",
        "about minutes",
    ):
        assert extract_voices(await general.send_and_wait(alice, f"!tweet {arguments}")) == [], arguments


async def test_a_near_miss_gets_a_suggestion(people, general, alice):
    for command, name in {
        "tweet as crl": "carl",
        "tweet cral": "carl",
        "tweet kit + karl": "carl",
        "tweet ann": "Ann Lee",
        "profile cathrine": "catherine",
        "talk kit minuets": "minutes",
    }.items():
        assert f"Did you mean {name}?" in (await general.send_and_wait(alice, f"!{command}")).content, command
    assert "Did you mean" not in (await general.send_and_wait(alice, "!tweet cat")).content


@pytest.mark.parametrize("cause", ["private channel", "blocked name", "opt-out"])
async def test_suggestions_and_autocomplete_omit_a_hidden_name(people, bot, guild, general, alice, cause):
    async def get_responses():
        commands = ("!tweet as zebeddee", "!tweet zebeddee", "!profile zebeddee")
        replies = [(await general.send_and_wait(alice, command)).content for command in commands]
        return [*replies, str(await general.request_autocomplete(alice, "profile", "name", name="ze"))]

    member, channel = guild.add_member("zebedee"), guild.add_channel("lounge")
    for text in TRAINING_TEXTS:
        channel.send_message(member, text)
    await bot.wait_until_idle()
    assert all("zebedee" in response for response in await get_responses())
    if cause == "private channel":
        channel.set_permissions(guild.bot_role, view_channel=True)
        channel.set_permissions(guild.everyone, view_channel=False)
    else:
        await general.send_and_wait(
            *((member, "!optout") if cause == "opt-out" else (guild.owner, "!block zebedee"))
        )
    assert not any("zebedee" in response for response in await get_responses())
