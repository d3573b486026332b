"""Train the network and write `markov/generation/network.npz`. It takes about half an hour on one core."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

import click
import numpy as np
import torch
from tqdm import trange

from benchmarks.corpus import read_posts
from benchmarks.ratings import EXISTING_FILE, read_ratings
from benchmarks.training.finetuning import BATCH_SIZE, RatedSplices
from benchmarks.training.model import EncodedPost, SpliceNetwork
from benchmarks.training.pretraining import compute_contrastive_loss
from benchmarks.training.vocabulary import Vocabulary, build_vocabulary
from markov.generation.network import PARAMETER_FILE
from markov.text.tokenize import tokenize_posts

_WORD_COUNTS = range(5, 36)
_MIN_KNOWN_FRACTION = 0.7
# More epochs, or training the word vectors too, overfits the rated corpora.
_FINETUNING_EPOCH_COUNT = 3


@click.command()
@click.argument("key_file", type=EXISTING_FILE)
@click.argument("rating_files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--corpus", "files", multiple=True, required=True, type=EXISTING_FILE, help="Repeatable.")
@click.option("--steps", "step_count", default=4_500, show_default=True, help="Batches without labels.")
def main(key_file: Path, rating_files: Sequence[Path], files: Sequence[Path], step_count: int) -> None:
    """Train on the English posts of each corpus, then on the ratings behind `scoring.WEIGHTS`."""
    random.seed(0)
    torch.manual_seed(0)
    corpora = [
        [
            words
            for words in tokenize_posts(text for _, text in read_posts([file]))
            if len(words) in _WORD_COUNTS
        ]
        for file in files
    ]
    vocabulary = build_vocabulary(Counter(word for corpus in corpora for words in corpus for word in words))
    encoded_corpora = [_encode_english_posts(corpus, vocabulary) for corpus in corpora]
    network = SpliceNetwork(vocabulary.vectors)
    minimize_loss(
        lambda: compute_contrastive_loss(network, encoded_corpora), network.parameters(), step_count, 1e-2
    )
    finetune_network(network, RatedSplices(read_ratings(key_file, rating_files), vocabulary))
    np.savez(str(PARAMETER_FILE), **network.export_parameters([0, *vocabulary.rows_by_key]))


def finetune_network(network: SpliceNetwork, splices: RatedSplices) -> None:
    # The agreement of the two states, which tells a post from a splice, is the initial estimate of sense.
    torch.nn.init.constant_(network.output.weight[0, -network.coupling.out_features :], 0.3)
    layers = (
        network.prefix_encoder,
        network.suffix_encoder,
        network.coupling,
        network.output,
        network.word_output,
    )
    step_count = _FINETUNING_EPOCH_COUNT * len(splices.targets) // BATCH_SIZE
    minimize_loss(
        lambda: splices.compute_loss(network), torch.nn.ModuleList(layers).parameters(), step_count, 2e-3
    )


def minimize_loss(
    compute_loss: Callable[[], torch.Tensor],
    parameters: Iterable[torch.Tensor],
    step_count: int,
    learning_rate: float,
) -> None:
    optimizer = torch.optim.AdamW(parameters := list(parameters))
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, step_count, pct_start=0.05)
    for _ in trange(step_count):
        optimizer.zero_grad()
        compute_loss().backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        scheduler.step()


def _encode_english_posts(posts: Sequence[Sequence[str]], vocabulary: Vocabulary) -> list[EncodedPost]:
    encoded_posts = map(vocabulary.encode_words, posts)
    return [post for post in encoded_posts if fmean(row > 0 for row, _ in post) >= _MIN_KNOWN_FRACTION]


if __name__ == "__main__":
    main()
