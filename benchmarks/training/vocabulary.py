"""The network's vocabulary, with an initial vector for each word from GPT-2's token embeddings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

from markov.generation.shapes import classify_word
from markov.text.normalize import compute_base_key, strip_punctuation

_MODEL_NAME = "openai-community/gpt2"
_CORPUS_WORD_COUNT = 5_000
_COMPONENT_COUNT = 192


@dataclass(frozen=True)
class Vocabulary:
    """Row 0 stands for every unknown word. The commonest words of the corpora follow it."""

    rows_by_key: dict[int, int]
    vectors: torch.Tensor

    def encode_words(self, words: Sequence[str]) -> list[tuple[int, int]]:
        """Return the row and the shape of each of `words`."""
        return [(self.rows_by_key.get(compute_base_key(word), 0), classify_word(word)) for word in words]


def build_vocabulary(word_counts: Counter[str]) -> Vocabulary:
    """Return the commonest of `word_counts`, and the words that are one token of GPT-2."""
    tokenizer = Tokenizer.from_pretrained(_MODEL_NAME).compile()
    with safe_open(hf_hub_download(_MODEL_NAME, "model.safetensors"), "pt") as weights:
        embeddings = weights.get_tensor("wte.weight")
    key_counts, spellings = Counter(), {}
    for word, count in word_counts.most_common():
        key_counts[key := compute_base_key(word)] += count
        spellings.setdefault(key, strip_punctuation(word) or word)
    spellings = {key: spellings[key] for key, _ in key_counts.most_common(_CORPUS_WORD_COUNT)}
    for token_id in range(len(embeddings)):
        text = tokenizer.decode([token_id])
        if text.startswith(" ") and text[1:].isalpha() and text.isascii() and len(text) > 3:
            spellings.setdefault(compute_base_key(text[1:]), text[1:])
    encodings = tokenizer.encode_batch([f" {word}" for word in spellings.values()])
    vectors = torch.stack([embeddings[encoding.ids].mean(0) for encoding in encodings])
    vectors -= vectors.mean(0)
    vectors = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[:_COMPONENT_COUNT].T
    vectors = torch.cat((torch.zeros(1, _COMPONENT_COUNT), vectors / vectors.std()))
    return Vocabulary({key: row for row, key in enumerate(spellings, 1)}, vectors)
