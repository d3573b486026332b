"""Fit the network's corrections to ratings."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.ratings import Rating, get_targets
from benchmarks.training.model import SpliceNetwork
from benchmarks.training.vocabulary import Vocabulary
from markov.generation.network import KNOWN_FRACTION_BOUNDS
from markov.generation.scoring import WEIGHTS, compute_log_odds

BATCH_SIZE = 128


class RatedSplices:
    def __init__(self, ratings: Sequence[Rating], vocabulary: Vocabulary) -> None:
        lines = [rating.line for rating in ratings]
        self._prefixes = [vocabulary.encode_words(line.words[: line.prefix_length]) for line in lines]
        self._suffixes = [vocabulary.encode_words(line.words[line.prefix_length - 1 :]) for line in lines]
        known_fractions = [
            np.mean([row > 0 for row, _ in (*prefix, *suffix)])
            for prefix, suffix in zip(self._prefixes, self._suffixes, strict=True)
        ]
        self._correction_weights = torch.tensor(np.interp(known_fractions, KNOWN_FRACTION_BOUNDS, (0, 1)))[
            :, None
        ]
        features = {name: np.array([line.features[name] for line in lines]) for name in WEIGHTS}
        self.linear_log_odds = torch.tensor(compute_log_odds(features).T)
        self.targets = torch.tensor(get_targets(ratings).T)

    def compute_log_odds(self, network: SpliceNetwork, indexes: list[int]) -> Tensor:
        corrections = network(
            *([posts[index] for index in indexes] for posts in (self._prefixes, self._suffixes))
        )
        return self.linear_log_odds[indexes] + self._correction_weights[indexes] * corrections

    def compute_loss(self, network: SpliceNetwork) -> Tensor:
        """Return the loss on a random batch."""
        indexes = random.sample(range(len(self.targets)), BATCH_SIZE)
        return functional.binary_cross_entropy_with_logits(
            self.compute_log_odds(network, indexes), self.targets[indexes]
        )
