"""Two logistic models over the features of a splice: whether it makes sense, and whether it is fun.

`python -m benchmarks.ratings fit` computes the weights from model-labelled ratings.
"""

import numpy as np

from markov.generation.features import Features, FloatArray

INTERCEPTS = (3.77, -6.2)
WEIGHTS = {
    "one-word overlap": (-0.45, -0.22),
    "overlap rarity": (0.94, -0.52),
    "splice word rarity": (-0.33, -0.62),
    "splice at sentence end": (1.13, -0.2),
    "length": (-1.15, 0.11),
    "bigram frequency": (0.21, 0.26),
    "rarity": (-0.58, 8.44),
    "usual first word": (0.11, -0.04),
    "shared keywords": (0.26, -0.2),
    "two subjects": (-0.12, 0.06),
    "suffix starts clause": (0.13, -0.02),
    "prefix depth": (-0.32, 0.11),
    "suffix depth": (-0.15, -0.1),
    "depth gap": (-0.1, 0.01),
    "shared lead words": (0.29, -0.03),
    "question": (-0.32, -0.55),
    "closed end": (0.0, 0.11),
    "irregular words": (0.01, -0.26),
    "lively": (0.17, 0.41),
    "word length": (-0.05, -0.21),
}
"""What a unit of each feature adds to the log-odds of sense, and to those of fun."""

DEFAULT_FUN_WEIGHT = 0.15


def compute_log_odds(features: Features) -> FloatArray:
    """Return a row of the log-odds of sense and a row of those of fun, from any subset of the features."""
    weights = np.array([WEIGHTS[name] for name in features], np.float32)
    # Not a matrix product: at this size, starting the BLAS threads costs more than the sum.
    log_odds = np.einsum("fm,fs->ms", weights, np.array(list(features.values()), np.float32))
    return np.array(log_odds + np.array(INTERCEPTS)[:, None])


def compute_scores(log_odds: FloatArray, fun_weight: float = DEFAULT_FUN_WEIGHT) -> FloatArray:
    """Return the log-probability of sense plus `fun_weight` times the log-odds of fun."""
    sense, fun = log_odds
    return np.array(fun_weight * fun - np.logaddexp(0, -sense))
