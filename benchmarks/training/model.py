"""The trainable form of `markov.generation.network`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence

from markov.generation.shapes import SHAPE_BIT_COUNT

type EncodedPost = Sequence[tuple[int, int]]
"""The vocabulary row and the shape of each word."""

_EMBEDDING_SIZE = 32
_STATE_SIZE = 64
_HIDDEN_SIZE = 64
_DROPOUT_RATE = 0.1
_WORD_OUTPUT_SCALE = 0.03
_FREE_ROW_COUNT = 2_000
"""Each row below this index has parameters of its own, beside those derived from GPT-2."""


def concatenate_posts(posts: Sequence[EncodedPost]) -> tuple[Tensor, Tensor]:
    """Return the tokens of `posts`, and the length of each post."""
    return torch.tensor([token for post in posts for token in post]), torch.tensor(list(map(len, posts)))


class Encoder(nn.Module):
    """A recurrent layer with one gate."""

    def __init__(self) -> None:
        super().__init__()
        self.input = nn.Linear(_EMBEDDING_SIZE, 2 * _STATE_SIZE)
        self.recurrent = nn.Linear(_STATE_SIZE, 2 * _STATE_SIZE, bias=False)

    def forward(self, embeddings: Tensor, lengths: Tensor, step: int) -> Tensor:
        """Return the state at each of `embeddings`: sequences of `lengths`, read forward if `step` is 1."""
        starts = lengths.cumsum(0) - (lengths if step == 1 else 1)
        positions = starts[:, None] + step * torch.arange(int(lengths.max()))
        packed = pack_padded_sequence(positions, lengths, batch_first=True, enforce_sorted=False)
        states = [torch.zeros(len(lengths), _STATE_SIZE)]
        for inputs in self.input(embeddings[packed.data]).split(packed.batch_sizes.tolist()):
            state = states[-1][: len(inputs)]
            gate, update = functional.softsign(inputs + self.recurrent(state)).chunk(2, dim=1)
            states.append(torch.lerp(state, update, (gate + 1) / 2))
        return torch.cat(states[1:]).index_select(0, packed.data.argsort())


class SpliceNetwork(nn.Module):
    def __init__(self, word_vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("word_vectors", word_vectors)
        self.projection = nn.Sequential(
            nn.Linear(word_vectors.shape[1], _HIDDEN_SIZE),
            nn.GELU(),
            nn.Linear(_HIDDEN_SIZE, _EMBEDDING_SIZE),
        )
        self.free_embeddings = nn.Parameter(torch.zeros(_FREE_ROW_COUNT + 1, _EMBEDDING_SIZE))
        self.shape_embeddings = nn.Parameter(torch.randn(SHAPE_BIT_COUNT, _EMBEDDING_SIZE) / 2)
        self.prefix_encoder, self.suffix_encoder = Encoder(), Encoder()
        self.coupling = nn.Linear(_STATE_SIZE, _STATE_SIZE)
        self.output = nn.Linear(3 * _STATE_SIZE, 2)
        self.word_output = nn.Linear(word_vectors.shape[1], 2, bias=False)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.word_output.weight)

    def forward(self, prefixes: Sequence[EncodedPost], suffixes: Sequence[EncodedPost]) -> Tensor:
        """Return the two corrections for each splice. A prefix ends with the first word of its suffix."""
        states, word_sums = [], 0
        for encoder, step, posts in ((self.prefix_encoder, 1, prefixes), (self.suffix_encoder, -1, suffixes)):
            tokens, lengths = concatenate_posts(posts)
            starts = lengths.cumsum(0) - lengths
            last_positions = starts + lengths - 1 if step == 1 else starts
            states.append(encoder(self.embed_tokens(tokens), lengths, step)[last_positions])
            word_sums += functional.embedding_bag(tokens[:, 0], self.word_vectors, starts, mode="sum")
        inputs = torch.cat((*states, self.coupling(states[0]) * states[1]), dim=1)
        inputs = functional.dropout(inputs, _DROPOUT_RATE, self.training)
        return self.output(inputs) + self.word_output(_WORD_OUTPUT_SCALE * word_sums)

    @torch.no_grad()
    def export_parameters(self, keys: Sequence[int]) -> dict[str, np.ndarray]:
        """Return the arrays that `markov.generation.network` loads. `keys` has the key of each row."""
        rows = torch.tensor(keys).argsort()
        word_outputs = self.word_output(_WORD_OUTPUT_SCALE * self.word_vectors[rows])
        vectors = torch.cat((self.embed_rows(rows), word_outputs), dim=1)
        scales = vectors.abs().amax(0) / 127
        parameters = {
            name: parameter
            for name, parameter in self.named_parameters()
            if not name.startswith(("projection", "free_embeddings", "word_output"))
        }
        parameters |= {
            "word_vectors": (vectors / scales).round().to(torch.int8),
            "word_vector_scales": scales,
        }
        return {"keys": np.sort(keys)} | {
            name: tensor.detach().numpy() for name, tensor in parameters.items()
        }

    def embed_rows(self, rows: Tensor) -> Tensor:
        distinct_rows, inverse = rows.unique(return_inverse=True)
        free_embeddings = self.free_embeddings[distinct_rows.clamp(max=_FREE_ROW_COUNT)]
        return (self.projection(self.word_vectors[distinct_rows]) + free_embeddings).index_select(0, inverse)

    def embed_tokens(self, tokens: Tensor) -> Tensor:
        """Return a vector for each (row, shape) of `tokens`."""
        bits = tokens[:, 1:] >> torch.arange(SHAPE_BIT_COUNT) & 1
        return self.embed_rows(tokens[:, 0]) + bits.float() @ self.shape_embeddings
