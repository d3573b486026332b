"""Posts from Discord exports have a location, and the same text as the live messages."""

import json

import pytest

from markov.archives import DiscordLocation, RawPost
from tests.markov.archives.samples import (
    EXPORTS,
    ID,
    SEPARATOR_LINE,
    build_api_message,
    build_exporter_json,
    build_message,
    build_zip,
)

CSV = "AuthorID,Author,Date,Content,Attachments,Reactions\n11,ann,2024-01-15T10:30:07.1230000+01:00,{},,\n"


@pytest.mark.parametrize(
    "content",
    [
        CSV.format("tea"),
        "Author,Content\nann,tea\n",
        "Date;Content\n2024-01-15;tea\n",
        "authorid,author,date,content\n11,ann,2024-01-15,tea\n",
        f"author_id,content\n{ID + 1},tea\n",
        f"{SEPARATOR_LINE}\nGuild: Tea\nChannel: staff\n{SEPARATOR_LINE}\n\n[3/8/2024 1:50 PM] ann\ntea\n",
        "[3/8/2024 1:50 PM] ann\ntea\n\n[3/8/2024 1:51 PM] bo\ntea\n",
        json.dumps([build_message(5, "tea")]),
        json.dumps({"messages": [build_message(5, "tea")]}),
        json.dumps(build_message(5, "tea")) + "\n" + json.dumps(build_message(6, "tea")),
        json.dumps([{"content": "tea", "author": {"username": "ann", "global_name": "Ann"}}]),
        '{"text": "tea", "author": "ann", "user_id": "11", "message_id": "5"}',
        '{"text": "tea", "author": "ann", "digest": "7", "discord": true}',
        "Ann — Today at 4:11 PM\ntea\nBo — Today at 4:12 PM\ntea\n",
    ],
)
def test_discord_post_has_a_location_without_a_channel_id(read_archive, content):
    assert {(post.text, post.location) for post in read_archive(content).posts} == {
        ("tea", DiscordLocation(None))
    }


@pytest.mark.parametrize(
    "content",
    [
        "author,content\nann,tea\n",
        f"author_id,text\n{ID + 1},tea\n",
        '{"text": "tea", "author": "ann", "digest": "7"}',
        '[{"content": "tea", "channel_id": "UC1", "author": {"id": "7", "name": "ann"}}]',
    ],
)
def test_non_discord_post_has_no_location(read_archive, content):
    assert [(post.text, post.location) for post in read_archive(content).posts] == [("tea", None)]


def test_bot_database_table_preserves_ids(read_archive):
    content = f"id,channel_id,author.id,author.username,author.bot,content\n1,{ID + 2},11,ann,False,tea\n"
    archive = read_archive(content + f"2,{ID + 2},12,helper,True,beep\n")
    assert archive.posts == [RawPost("tea", "ann", user_id=11, location=DiscordLocation(ID + 2))]
    assert archive.skipped == {"bot": 1}


def test_own_export_preserves_replied_to_id(read_archive):
    (post,) = read_archive(
        '{"text": "tea", "message_id": "5", "channel_id": "2", "replied_to_id": "4"}'
    ).posts
    assert (post.replied_to_id, post.location) == (4, DiscordLocation(2))


def test_exporter_json_preserves_replied_to_id(read_archive):
    reply = build_message(6, "yes", type="Reply", reference={"messageId": "5"})
    assert [
        post.replied_to_id
        for post in read_archive(build_exporter_json([build_message(5, "tea?"), reply])).posts
    ] == [None, 5]


@pytest.mark.parametrize(
    ("timestamp", "time"),
    [
        ("2024-03-08 13:50", 1709905800),
        ("3/8/2024 1:50 PM", 1709905800),
        ("08/03/2024 13:50", 1709905800),
        ("08-Mar-24 01:50 PM", 1709905800),
        ("2024/03/08 13:50", 1709905800),
        ("99/99/2024 13:50", None),
    ],
)
def test_message_without_an_id_has_a_unix_time(read_archive, timestamp, time):
    assert (
        read_archive(f"{SEPARATOR_LINE}\nGuild: Tea\n{SEPARATOR_LINE}\n\n[{timestamp}] ann\ntea\n")
        .posts[0]
        .unix_time
        == time
    )
    assert read_archive(CSV.format("tea")).posts[0].unix_time == 1705311007


@pytest.mark.parametrize(
    ("rendered", "original"),
    [
        ("thanks @ann!", "thanks <@11>!"),
        ("ask @Bo Peep about it", "ask <@0> about it"),
        ("@Bo I think so.", "<@0> I think so."),
        ("that is @cy's cup, @dee.", "that is <@0>'s cup, <@0>."),
        ("see #staff-only, or #🍵-tea", "see <#0>, or <#0>"),
        ("tea :wave::cup: time", "tea  time"),
        *[
            (text, text)
            for text in (
                "we are #1 in C# and #ff0000",
                "mail bo@example.com @ 10:30:15",
                "see https://example.com/@ann#top",
                "hey @everyone <@12> <#3> <a:wave:4> <t:5:R>",
            )
        ],
    ],
)
def test_rendered_text_is_restored_to_markup(read_archive, rendered, original):
    assert read_archive(CSV.format(f'"{rendered}"')).texts == [original]


def test_role_mention_is_resolved_from_author_roles(read_archive):
    author = {"id": "11", "name": "ann", "isBot": False, "roles": [{"name": "keepers of the pot"}]}
    messages = build_message(5, "ask @keepers of the pot now", author=author, mentions=[])
    assert read_archive(build_exporter_json([messages])).texts == ["ask <@&0> now"]


@pytest.mark.parametrize(
    "wrap",
    [
        CSV.format,
        "author,text\nann,{}\n".format,
        lambda text: build_exporter_json([build_message(5, text)]),
        lambda text: json.dumps([build_api_message(5, text)]),
        "[10:15] <ann> {}\n".format,
    ],
)
@pytest.mark.parametrize("text", ["!forget matching: secret", "$wa", "t!rank", "mb forget matching: secret"])
def test_commands_are_skipped(read_archive, wrap, text):
    archive = read_archive(wrap(text), prefixes=["mb "])
    assert (archive.posts, archive.skipped) == ([], {"command": 1})


def test_only_bang_commands_are_skipped_outside_chats(read_archive):
    assert read_archive("!forget matching: secret\n--And so\n$TEA is up\n", prefixes=["-"]).texts == [
        "--And so",
        "$TEA is up",
    ]


def test_a_message_that_starts_with_a_bots_mention_is_a_command(read_archive):
    mentions = [{"id": "12", "name": "Markov", "isBot": True}]
    messages = [
        build_message(5, "@Markov forget me", mentions=mentions),
        build_message(6, "I like @Markov", mentions=mentions),
    ]
    assert read_archive(build_exporter_json(messages)).texts == ["I like <@12>"]


DIRECT = {
    "dm.json": build_exporter_json([build_message(5, "secret")], "DirectTextChat", "0"),
    "Direct Messages - bo [7].csv": CSV.format("secret"),
    "dm.txt": f"{SEPARATOR_LINE}\nGuild: Direct Messages\n{SEPARATOR_LINE}\n\n"
    "[3/8/2024 1:50 PM] ann\nsecret\n",
    "dm.html": "<html><head><title>Direct Messages - bo</title></head>"
    "<div class=chatlog__content>secret</div>",
}


@pytest.mark.parametrize("name", DIRECT)
def test_direct_messages_are_read_only_when_imported_alone(read_archive, save_file, tmp_path, name):
    direct, channel = {name: DIRECT[name]}, {"general.csv": CSV.format("tea")}
    named = [save_file(text, f"all/{path}") for path, text in (direct | channel).items()]
    for together in (
        named,
        [tmp_path / "all"],
        build_zip(direct | channel),
        build_zip({"a.zip": build_zip(direct)} | channel),
    ):
        archive = read_archive(together)
        assert (archive.texts, archive.skipped) == (["tea"], {"private": 1})
    for alone in (named[:1], build_zip(direct)):
        assert [(post.text, post.location) for post in read_archive(alone).posts] == [
            ("secret", DiscordLocation(None))
        ]


def test_zip_of_several_dm_conversations_is_skipped(read_archive):
    assert read_archive(build_zip(DIRECT)).skipped == {"private": 4}


def test_legacy_html_without_ids_is_parsed(read_archive):
    page = (
        '<!DOCTYPE html><div class="chatlog__message-group">'
        '<span class="chatlog__author-name" title="ann#0042">'
        'Ann</span><div class="chatlog__content">one <span class="pre pre--inline">x</span></div>'
        '<div class="chatlog__content">Pinned a message.</div></div>'
    )
    assert read_archive(page).posts == [RawPost("one ```…```", "ann", location=DiscordLocation(None))]


@pytest.mark.parametrize("filler", ["<b>" * 3000, "<i>x</i>" * 600_000], ids=["deep", "long"])
def test_oversized_html_is_rejected(get_rejection, filler):
    assert "HTML" in get_rejection(next(iter(EXPORTS["exporter-html"].values())) + "<div>" + filler)


@pytest.mark.parametrize(
    "wrap",
    [
        json.dumps,
        lambda records: "\n".join(map(json.dumps, records)),
        lambda records: json.dumps({"guild": "Tea", "messages": 3, "data": records}),
    ],
    ids=["array", "lines", "object"],
)
@pytest.mark.parametrize(("guild", "guild_id"), [("Tea", None), ({"id": str(ID)}, ID), ({"id": 1}, None)])
def test_each_message_of_a_dump_keeps_its_own_channel(read_archive, wrap, guild, guild_id):
    records = [
        {"guild": guild, "channel": {"id": str(ID + number), "type": kind}, "content": "tea"}
        for number, kind in enumerate((0, 0, 12))
    ]
    archive = read_archive(wrap(records))
    assert [post.location for post in archive.posts] == [
        DiscordLocation(ID, None, guild_id),
        DiscordLocation(ID + 1, None, guild_id),
    ]
    assert archive.skipped == {"private": 1}


@pytest.mark.parametrize(
    "content",
    [
        f"channel_id,content,clean_content\n{ID},raw,tea\n",
        json.dumps([build_api_message(5, "raw", clean_content="tea")]),
    ],
    ids=["csv", "json"],
)
def test_a_dumps_text_field_can_be_chosen(read_archive, content):
    assert (read_archive(content).texts, read_archive(content, field="clean_content").texts) == (
        ["raw"],
        ["tea"],
    )


def test_dump_message_type_text_is_a_user_message(read_archive):
    archive = read_archive(f"channel_id,type,content\n{ID},text,tea\n{ID},pins_add,x\n")
    assert (archive.texts, archive.skipped) == (["tea"], {"system": 1})


@pytest.mark.parametrize(
    "channel_type",
    [
        "12",
        "12.0",
        "12.00",
        "1.2E+01",
        "1",
        "3",
        "private_thread",
        "ChannelType.private",
        "GUILD_PRIVATE_THREAD",
        "DM",
        "GroupDM",
    ],
)
def test_a_table_row_from_a_private_channel_is_skipped(read_archive, channel_type):
    rows = (
        f"{ID},{ID + 1},{ID + 2},0,{ID + 3},tea\n{ID + 4},{ID + 1},{ID + 5},{channel_type},{ID + 3},secret\n"
    )
    archive = read_archive(f"id,guild_id,channel_id,channel_type,author_id,content\n{rows}")
    assert (archive.texts, archive.skipped) == (["tea"], {"private": 1})


def test_a_directory_that_is_named_twice_is_read_once(read_archive, save_file):
    content = build_exporter_json([build_message(5, "tea")], "DirectTextChat", "0")
    directory = save_file(content, "export/chat.json").parent
    assert read_archive([directory, directory]).texts == ["tea"]
