"""Build splices from text, without a store."""

from collections import defaultdict
from itertools import count

import numpy as np

from markov.generation.features import FeatureExtractor
from markov.generation.splice import Splices, TokenPool
from markov.storage import PostBatch
from tests.support.stores import SAMPLE_TEXTS


def make_splices(*marked_posts):
    """Return an extractor and a splice for each prefix post and suffix post. A bar marks the splice point."""
    token_ids = defaultdict(count(1).__next__)
    texts = [text.replace("| ", "").split() for text in (*marked_posts, *SAMPLE_TEXTS)]
    posts = PostBatch.from_token_ids([[token_ids[word] for word in words] for words in texts])
    pool, words = TokenPool(posts, np.random.default_rng(1)), ["", *token_ids]
    points = pool.boundaries[: len(marked_posts)] + [post.split().index("|") for post in marked_posts]
    extractor = FeatureExtractor(pool, lambda ids: [words[token_id] for token_id in ids])
    return extractor, Splices.from_points(pool, points[::2], points[1::2])
