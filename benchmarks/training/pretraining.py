"""Teach the network grammar without labels: to tell each post from its splices with other posts."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.training.model import EncodedPost, SpliceNetwork, concatenate_posts

_BATCH_POST_COUNT = 1_024
_BLOCK_SIZE = 32
_UNKNOWN_WORD_RATE = 0.15
_MIN_DROPPED_ROW = 500


def compute_contrastive_loss(network: SpliceNetwork, corpora: Sequence[Sequence[EncodedPost]]) -> Tensor:
    """Return the loss on a batch from one of `corpora`. Its posts are near in time, so topics help little."""
    (corpus,) = random.choices(corpora, [len(corpus) ** 0.6 for corpus in corpora])
    start = random.randrange(max(1, len(corpus) - 4 * _BATCH_POST_COUNT))
    posts = random.sample(corpus[start : start + 4 * _BATCH_POST_COUNT], min(_BATCH_POST_COUNT, len(corpus)))
    tokens, lengths = concatenate_posts(posts)
    is_dropped = torch.rand(len(network.word_vectors)) < _UNKNOWN_WORD_RATE
    is_dropped[:_MIN_DROPPED_ROW] = False
    keys = tokens[:, 0] << 16 | tokens[:, 1]
    tokens[is_dropped[tokens[:, 0]], 0] = 0

    # As in the search, a splice point is paired with those whose last two words are most alike.
    post_indexes = torch.arange(len(posts)).repeat_interleave(lengths)
    points = torch.nonzero((post_indexes == post_indexes.roll(-1)) & (tokens[:, 0] > 0))[:, 0]
    points = points[(keys[points] << 32 | keys[points - 1]).argsort()]
    points = points[: len(points) // _BLOCK_SIZE * _BLOCK_SIZE].reshape(-1, _BLOCK_SIZE)

    def compare_points(values: Tensor) -> Tensor:
        return values[:, :, None] == values[:, None, :]

    is_splice = compare_points(keys[points]) & ~compare_points(keys[points + 1])
    embeddings = network.embed_tokens(tokens)
    prefixes, suffixes = (
        encoder(embeddings, lengths, step).index_select(0, points.ravel())
        for encoder, step in ((network.prefix_encoder, 1), (network.suffix_encoder, -1))
    )
    log_odds = network.coupling(prefixes).unflatten(0, points.shape) @ suffixes.unflatten(0, points.shape).mT
    splice_counts = is_splice.sum(2)
    splice_losses = (functional.softplus(log_odds) * is_splice).sum(2) / splice_counts.clamp(min=1)
    post_losses = functional.softplus(-log_odds.diagonal(dim1=1, dim2=2))
    return (splice_losses + post_losses)[splice_counts > 0].mean()
