import numpy as np
import pytest

from tests.support.splices import make_splices

# Each is a prefix, a suffix that completes it, and one that is ungrammatical after it. Model-written.
GRAMMAR_CASES = [
    ("I really want to buy the", "the big red one", "the big red one is broken"),
    ("the problem with the", "the server is that it crashes", "the server last night"),
    ("my brother went to the", "the shop with his friends", "the shop was closed today"),
    ("do you know if the", "the game is still free?", "the game with my friends"),
    ("we should look at the", "the code again tomorrow", "the code does not work"),
    ("I think that the", "the pizza is too cold", "the pizza for the party"),
    ("she gave me a", "a book about cats", "a book would be nice"),
    ("all of the", "the people here are nice", "the people in the room"),
    ("they were talking about your", "your new job all day", "your new job sounds great"),
    ("it would be nice to", "to have more time", "to the end of the road"),
]


def compute_corrections(*pairs):
    """Return the corrections for (prefix, suffix) pairs, of which each shares its splice word."""
    marked_posts = []
    for prefix, suffix in pairs:
        marked_posts += [f"{prefix} | end", f"start {suffix.replace(' ', ' | ', 1)}"]
    extractor, splices = make_splices(*marked_posts)
    return extractor.compute_corrections(splices)


def test_a_suffix_that_completes_the_sentence_makes_more_sense():
    complete = compute_corrections(*((prefix, suffix) for prefix, suffix, _ in GRAMMAR_CASES))[0]
    broken = compute_corrections(*((prefix, suffix) for prefix, _, suffix in GRAMMAR_CASES))[0]
    assert np.count_nonzero(complete > broken) >= 9


def test_a_concrete_subject_is_more_fun_than_a_technical_one():
    pairs = ("I am going to marry a", "a drunk goose"), ("I am going to update a", "a config file")
    concrete, technical = compute_corrections(*pairs)[1]
    assert concrete > technical


@pytest.mark.parametrize(
    "pair",
    [
        ("я думаю, что гусь уже", "уже спит на крыше"),
        ("wczoraj widziałem gęś na", "na dachu naszego domu"),
        ("nous pensons que cette oie dort sur", "sur notre vieille voiture"),
    ],
)
def test_another_language_gets_almost_no_correction(pair):
    assert abs(compute_corrections(pair)).max() < 0.05


def test_a_splice_of_known_words_gets_no_correction_among_those_of_another_language():
    known = "el sol de la", "la casa no es real"
    others = [
        ("nuestro ganso duerme encima del", "del tejado desde ayer"),
        ("quiero comprar aquellas manzanas para", "para nuestros vecinos nuevos"),
        ("nunca pensé que llovería tanto", "tanto durante nuestras vacaciones"),
    ]
    assert compute_corrections(known).any()
    assert not compute_corrections(known, *others).any()


def test_a_correction_does_not_depend_on_the_other_splices():
    pairs = [(prefix, suffix) for prefix, suffix, _ in GRAMMAR_CASES]
    separate = np.hstack([compute_corrections(pair) for pair in pairs])
    assert compute_corrections(*pairs) == pytest.approx(separate, abs=1e-4)
