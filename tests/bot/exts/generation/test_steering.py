"""The opening, length and mode of `!tweet`."""

import pytest

from bot.services.arguments import ParsedArguments
from bot.services.post_options import apply_arguments, extract_post_options
from markov.generation.request import LONG_WORD_COUNTS, SHORT_WORD_COUNTS, PostRequest
from markov.generation.topics import parse_topic
from tests.bot.helpers import TRAINING_TEXTS


def get_post_text(reply):
    return reply.content.partition("\n")[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("short", PostRequest(word_counts=SHORT_WORD_COUNTS)),
        (
            "Wild pizza LONG",
            PostRequest(topic=parse_topic("pizza"), state_size=2, word_counts=LONG_WORD_COUNTS),
        ),
        ("length:short mode:classic", PostRequest(state_size=1, word_counts=SHORT_WORD_COUNTS)),
        ("a long day", PostRequest(topic=parse_topic("a long day"))),
        ("about the wild", PostRequest(topic=parse_topic("about the wild"))),
        ("About a film classic", PostRequest(topic=parse_topic("about a film classic"))),
        ("wild about life is short", PostRequest(topic=parse_topic("about life is short"), state_size=2)),
        (
            "me short about pizza",
            PostRequest(topic=parse_topic("me about pizza"), word_counts=SHORT_WORD_COUNTS),
        ),
        ("I thought long about it... wild", PostRequest(start="I thought long about it", state_size=2)),
        ("in the wild", PostRequest(topic=parse_topic("in the wild"))),
        ("author: long", PostRequest(topic=parse_topic("author: long"))),
        ("about it mode:wild", PostRequest(topic=parse_topic("about it"), state_size=2)),
        ("roundabout classic", PostRequest(topic=parse_topic("roundabout"), state_size=1)),
        ('"long"', PostRequest(topic=parse_topic("long"))),
        ("short I just...", PostRequest(start="I just", word_counts=SHORT_WORD_COUNTS)),
        ("I just.....", PostRequest(start="I just")),
        ("Well. ...", PostRequest(start="Well.")),
        ("I just …", PostRequest(start="I just")),
        ('"long time no..."', PostRequest(start="long time no")),
    ],
)
def test_options_are_parsed(text, expected):
    request, rest = extract_post_options(text)
    assert apply_arguments(request, ParsedArguments((), rest)) == expected


async def test_an_opening_is_kept_by_both_forms_and_by_again(trained_bot, general, alice):
    for reply in (
        await general.send_and_wait(alice, "!tweet me Zorblat thinks the..."),
        await general.invoke_slash(alice, "tweet", start="Zorblat thinks the").wait_for_reply(),
    ):
        again = await reply.click_button(alice, "Again").wait_for_reply()
        assert all(get_post_text(each).startswith("Zorblat thinks the ") for each in (reply, again))
        assert again.content != reply.content


async def test_an_opening_is_never_put_into_another_members_voice(trained_bot, guild, general, alice):
    own_post = await general.send_and_wait(alice, "!tweet me Zorblat thinks the...")
    for reply in (
        await general.send_and_wait(guild.owner, f"!tweet {alice.mention} Zorblat thinks the..."),
        await general.invoke_slash(
            guild.owner, "tweet", member=alice, start="Zorblat thinks the"
        ).wait_for_reply(),
        await own_post.click_button(guild.owner, "Again").wait_for_reply(),
    ):
        assert "somebody else's mouth" in reply.content
        assert "Zorblat" not in reply.content


async def test_a_length_and_a_mode_are_kept_by_again(trained_bot, general, alice):
    reply = await general.send_and_wait(alice, "!tweet short wild")
    for _ in range(4):
        assert len(get_post_text(reply).split()) in SHORT_WORD_COUNTS
        reply = await reply.click_button(alice, "Again").wait_for_reply()


async def test_a_classic_post_is_never_a_members_whole_message(trained_bot, general, alice):
    for _ in range(30):
        reply = await general.send_and_wait(alice, f"!tweet classic {alice.mention}")
        assert "Not a real quote" in reply.content
        assert get_post_text(reply) not in TRAINING_TEXTS
