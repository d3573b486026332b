from statistics import fmean

import pytest

from markov.generation.scoring import WEIGHTS, compute_log_odds, compute_scores
from tests.support.splices import make_splices
from tests.support.stores import SAMPLE_TEXTS, generate_posts, ingest_texts

# A splice is written as its prefix post and its suffix post, each with a bar at the splice point.
PREFIX, SUFFIX = PLAIN = "I think the goose is | asleep", "they say the cat is | on the roof"
# For each feature, a splice with a higher value than that of the second one, which defaults to PLAIN.
HIGHER_CASES = {
    "one-word overlap": [PLAIN, ("I think the cat is | asleep", SUFFIX)],
    "overlap rarity": [("I think the cat is | asleep", SUFFIX)],
    "splice word rarity": [("I saw zebras | today", "we like zebras | a lot")],
    "splice at sentence end": [("I like it. | Yes", "we saw it. | So sad"), ("I do, | yes", "we do, | no")],
    "length": [(PREFIX, "they say the cat is | on the roof again")],
    "bigram frequency": [
        ("I have been | told", "it has been | in the"),
        ("have I been | told", "been | the in"),
    ],
    "rarity": [(PREFIX, "they say the cat is | Utterly Bewildered")],
    "usual first word": [PLAIN, ("and think the goose is | asleep", SUFFIX)],
    "shared keywords": [("the zebra here is | asleep", "my zebra friend is | on the roof")],
    "two subjects": [
        ("I think zebra stripes is | asleep", "they say the cat is | Utterly Bewildered"),
        (PREFIX, "it is | in the"),
    ],
    "suffix starts clause": [(PREFIX, "and the cat, is | on the roof")],
    "prefix depth": [PLAIN, ("I think so. Goose is | asleep", SUFFIX)],
    "suffix depth": [PLAIN, (PREFIX, "they say. The cat is | on the roof")],
    "depth gap": [(PREFIX, "cat is | on the roof")],
    "shared lead words": [PLAIN, (PREFIX, "they say that cat is | on the roof")],
    "question": [(PREFIX, "they say the cat is | on the roof?")],
    "closed end": [(PREFIX, "they say the cat is | on the roof.")],
    "irregular words": [(PREFIX, "the cat is | /dev/sda1"), (PREFIX, "the cat is | here :)")],
    "lively": [(PREFIX, "they say the cat is | on the roof 😀")],
    "word length": [(PREFIX, "they say the cat is | fundamentally misconfigured")],
}


def extract_features(*marked_posts):
    extractor, splices = make_splices(*marked_posts)
    return {**extractor.extract_quick_features(splices), **extractor.extract_text_features(splices)}


def test_every_feature_has_a_weight_and_a_case():
    assert set(HIGHER_CASES) == set(WEIGHTS) == set(extract_features(*PLAIN))


@pytest.mark.parametrize("name", HIGHER_CASES)
def test_each_feature_measures_what_it_names(name):
    higher, lower = (*HIGHER_CASES[name], PLAIN)[:2]
    assert extract_features(*higher)[name] > extract_features(*lower)[name]


def test_a_splice_between_like_contexts_scores_better():
    good = "I have been told that | the goose is asleep", "they have been told that | my cat is on the roof"
    bad = "I would like to see that | goose again", "we have all been told that | my cat is on the roof"
    good_score, bad_score = (
        compute_scores(compute_log_odds(extract_features(*posts))) for posts in (good, bad)
    )
    assert good_score > bad_score


async def test_a_final_comma_is_avoided(store):
    await ingest_texts(
        store, [text[:-1] + "," if index % 4 else text for index, text in enumerate(SAMPLE_TEXTS)]
    )
    assert fmean(post.endswith(",") for post in await generate_posts(store, 20)) < 0.2


async def test_recent_openings_and_endings_are_avoided(store):
    await ingest_texts(store, SAMPLE_TEXTS)
    posts = [tuple(post.split()) for post in await generate_posts(store, 40)]
    assert len({words[:3] for words in posts}) >= 34
    assert len({words[-3:] for words in posts}) >= 34
