"""A small recurrent network that corrects the log-odds from `scoring` for splices of English words.

One encoder reads the prefix from its first word to the splice point, and another reads the suffix from its
last word back to the splice point. Their states tell whether the suffix supplies what the prefix still
needs, such as a verb. `python -m benchmarks.training` writes the parameters.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markov.generation.shapes import SHAPE_BIT_COUNT
from markov.text.normalize import compute_base_key
from markov.text.tokenize import Int64Array

type Float32Array = NDArray[np.float32]

PARAMETER_FILE = files(__package__) / "network.npz"
KNOWN_FRACTION_BOUNDS = (0.55, 0.8)
"""A splice's correction is scaled from 0 to 1 between these fractions of known words."""
# The commonest words of Spanish or French are known too, so only the distinct words reveal another language.
_MIN_KNOWN_VOCABULARY_FRACTION = 0.55


@cache
def _load_parameters() -> Mapping[str, NDArray[Any]]:
    with PARAMETER_FILE.open("rb") as file:
        return dict(np.load(file))


def compute_corrections(
    words: Sequence[str], shapes: Int64Array, prefixes: Int64Array, suffixes: Int64Array
) -> Float32Array:
    """Return a row to add to the log-odds of sense and a row for those of fun, with a column per splice.

    `prefixes` and `suffixes` have a row of indexes into `words` and `shapes` for each splice. A row ends at
    the splice point, so that of a suffix is reversed. Index 0 is padding, and follows the words of a row.
    """
    parameters = _load_parameters()
    keys, word_keys = parameters["keys"], np.array(list(map(compute_base_key, words)))
    rows = keys.searchsorted(word_keys).clip(max=len(keys) - 1)
    rows[keys[rows] != word_keys] = 0
    if np.count_nonzero(rows) < _MIN_KNOWN_VOCABULARY_FRACTION * len(rows):
        return np.zeros((2, len(prefixes)), np.float32)
    # The last two columns are what the word adds to the log-odds wherever it stands.
    vectors = parameters["word_vectors"][rows] * parameters["word_vector_scales"]
    shape_bits = (shapes[:, None] >> np.arange(SHAPE_BIT_COUNT) & 1).astype(np.float32)
    embeddings = vectors[:, :-2] + shape_bits @ parameters["shape_embeddings"]
    prefix_states, suffix_states = (
        _encode_sequences(
            embeddings @ parameters[f"{name}.input.weight"].T + parameters[f"{name}.input.bias"],
            parameters[f"{name}.recurrent.weight"].T,
            sequences,
        )
        for name, sequences in (("prefix_encoder", prefixes), ("suffix_encoder", suffixes))
    )
    agreements = (
        prefix_states @ parameters["coupling.weight"].T + parameters["coupling.bias"]
    ) * suffix_states
    corrections = np.hstack((prefix_states, suffix_states, agreements)) @ parameters["output.weight"].T
    indexes = np.hstack((prefixes, suffixes))
    corrections += parameters["output.bias"] + (vectors[indexes, -2:] * (indexes > 0)[..., None]).sum(axis=1)
    known_fractions = np.count_nonzero(rows[indexes], axis=1) / np.count_nonzero(indexes, axis=1)
    return np.array(corrections.T * np.interp(known_fractions, KNOWN_FRACTION_BOUNDS, (0, 1)), np.float32)


def _encode_sequences(
    inputs: Float32Array, recurrent_weights: Float32Array, sequences: Int64Array
) -> Float32Array:
    """Return the last state of a gated recurrent layer for each row of `sequences`, which index `inputs`."""
    order = np.argsort(-np.count_nonzero(sequences, axis=1), kind="stable")
    states = np.zeros((len(sequences), len(recurrent_weights)), np.float32)
    for column in sequences[order].T:
        active_states = states[: np.count_nonzero(column)]
        activations = active_states @ recurrent_weights + inputs[column[: len(active_states)]]
        activations /= abs(activations) + 1
        gates, updates = np.hsplit(activations, 2)
        active_states += (gates + 1) / 2 * (updates - active_states)
    return states.take(order.argsort(), axis=0)
