import pytest

from markov.errors import MarkovError
from markov.generation.explain import explain_post, list_successors
from markov.generation.request import PostRequest
from markov.queries.names import NameResolver
from markov.queries.summary import get_archive_sizes, get_voice_letter_counts
from markov.queries.voices import Audience, Voice, VoiceKind, resolve_voices
from tests.support.stores import SAMPLE_TEXTS, generate_posts, import_records, ingest_texts, read_store_bytes

PUBLIC = Audience(guild_id=1, allowed_channel_ids=frozenset({10}), guild_channel_ids=frozenset({10, 20}))


def search_author_names(snapshot, audience, query, limit):
    return NameResolver(snapshot, audience).search_names(query, limit, include_archives=False)


def mark_words(texts, mark):
    """The same posts with every longer word marked, so that a post shows where its words came from."""
    return [" ".join(mark + word if len(word) > 3 else word for word in text.split()) for text in texts]


def collect_marks(generated_posts):
    return {word[0] for post in generated_posts for word in post.split() if word[0] in "αβγδ"}


@pytest.fixture
async def server(store):
    await ingest_texts(store, mark_words(SAMPLE_TEXTS, "α"), user_id=1)
    await ingest_texts(store, mark_words(SAMPLE_TEXTS, "β"), user_id=1, parent_channel_id=20)
    await ingest_texts(store, mark_words(SAMPLE_TEXTS, "γ"), user_id=2)
    await import_records(
        store, "book", [{"text": text, "author": "Ann Lee"} for text in mark_words(SAMPLE_TEXTS, "δ")]
    )
    return store


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize(
    ("voices", "audience", "expected_marks"),
    [
        ([], None, "αβγδ"),
        ([], PUBLIC, "αγδ"),
        ([Voice(VoiceKind.MEMBER, 1)], None, "αβ"),
        ([Voice(VoiceKind.MEMBER, 1)], PUBLIC, "α"),
        ([Voice(VoiceKind.CHANNEL, 10)], None, "αγ"),
        ([Voice.from_archive("BOOK")], PUBLIC, "δ"),
        ([Voice.from_author("ann lee"), Voice(VoiceKind.MEMBER, 2)], PUBLIC, "γδ"),
    ],
)
async def test_a_post_contains_only_words_of_its_voices_that_its_audience_may_access(
    server, voices, audience, expected_marks, classic
):
    for about in ("", "the", "βgoose the"):
        found = collect_marks(
            await generate_posts(server, 40, about, voices, audience=audience, classic=classic)
        )
        assert found <= set(expected_marks)
        assert about or found == set(expected_marks)


async def test_a_hidden_word_or_channel_looks_like_an_unknown_one(server):
    assert await server.read(list_successors, "βgoose", (), PUBLIC) == await server.read(
        list_successors, "nope", (), PUBLIC
    )
    assert (await server.read(list_successors, "βgoose", (), None)).total > 0
    errors = set()
    for channel in (20, 99):
        with pytest.raises(MarkovError) as error:
            await server.read(get_voice_letter_counts, [Voice(VoiceKind.CHANNEL, channel)], PUBLIC)
        errors.add(str(error.value))
    assert len(errors) == 1


@pytest.mark.parametrize(
    ("channel", "server_id", "expected_marks"),
    [(10, 1, True), (20, 1, False), (30, 1, False), (20, 2, False), (30, 2, True), (30, "", False)],
)
async def test_an_export_of_this_servers_channels_follows_the_audience_rule(
    store, channel, server_id, expected_marks
):
    ids = {"message_id": "5", "channel_id": str(channel), "server_id": str(server_id)}
    await import_records(store, "export", [{"text": "hello", "author": "Ann", **ids}])
    assert bool(await store.read(get_archive_sizes, PUBLIC)) is expected_marks
    assert await store.read(search_author_names, PUBLIC, "an", 25) == ["Ann"] * expected_marks


async def test_a_blocked_archive_or_author_name_is_omitted_from_the_scope(store):
    await import_records(store, "book", [{"text": "hello", "author": "Ann"}])
    for voice, name in ((Voice.from_archive("book"), "book"), (Voice.from_author("Ann"), "Ann")):
        assert [scope.name for scope in await store.read(resolve_voices, [voice], None)] == [name]
        await store.block_phrases(name)
        assert [scope.name for scope in await store.read(resolve_voices, [voice], None)] == [""]


async def test_a_mash_up_gives_a_small_voice_an_equal_share(store):
    await import_records(
        store, "big", [f"{text} {n}" for n in range(20) for text in mark_words(SAMPLE_TEXTS, "α")]
    )
    await import_records(store, "small", mark_words(SAMPLE_TEXTS[:15], "β"))
    texts_so_far = " ".join(
        await generate_posts(store, 200, voices=[Voice.from_archive("big"), Voice.from_archive("small")])
    )
    assert 0.4 < texts_so_far.count("β") / (texts_so_far.count("α") + texts_so_far.count("β")) < 0.6


async def test_an_author_narrows_their_archive(store):
    records = [{"text": text, "author": name} for name in "αβ" for text in mark_words(SAMPLE_TEXTS, name)]
    await import_records(store, "chat", records)
    await import_records(
        store, "other", [{"text": text, "author": "α"} for text in mark_words(SAMPLE_TEXTS, "γ")]
    )
    assert collect_marks(
        await generate_posts(store, voices=[Voice.from_archive("chat"), Voice.from_author("α")])
    ) == {"α"}


@pytest.mark.parametrize("name", ["+44 7700 900123", "bob@example.com"])
async def test_an_author_known_only_by_number_or_address_gets_a_stand_in(store, name):
    await import_records(store, "chat", [{"text": text, "author": name} for text in SAMPLE_TEXTS])
    (shown,) = await store.read(search_author_names, None, "", 25)
    assert shown.startswith("someone-")
    assert name.encode() not in read_store_bytes(store)
    assert await generate_posts(store, 1, voices=[Voice.from_author(shown)])


async def test_a_prolific_members_rare_word_is_found_outside_the_sample(server, monkeypatch):
    monkeypatch.setattr("markov.generation.search._SINGLE_TOKEN_COUNT", 450)
    assert all(
        "γdentist" in post
        for post in await generate_posts(server, 20, "γdentist", [Voice(VoiceKind.MEMBER, 2)])
    )


async def test_a_post_is_explained_step_by_step(store):
    await ingest_texts(store, ["a b c", "a b d", "a b d", "a b secret", "x b e"])
    await store.block_phrases("secret")
    steps = await store.read(explain_post, "a b e", PostRequest(), None)
    assert [(step.selected.word, step.selected.probability, step.context_length) for step in steps] == [
        ("a", 0.8, 0),
        ("b", 1.0, 1),
        ("e", 0.2, 1),
        (None, 1.0, 2),
    ]
    assert [(odds.word, odds.count) for odds in steps[2].alternatives] == [("d", 2), ("c", 1)]


@pytest.mark.parametrize("name", ["LINUX", "L.i-n_ux", "Łinüx", "Ｌｉｎｕｘ", "42 Linux fan"])
async def test_author_lookup_ignores_case_accents_and_punctuation(store, name):
    await import_records(store, "chat", [{"text": "hello", "author": author} for author in (name, "linus")])

    def look_up_name(snapshot):
        resolver = NameResolver(snapshot, None)
        return resolver.suggest_names("linux", allow_typos=False), resolver.find_voice("Linux")

    assert await store.read(look_up_name) == ([name], Voice.from_author(name))
