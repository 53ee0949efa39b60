"""A quick run of the training recipe, on a few chats. The part that needs PyTorch skips without it."""

import importlib.util
import random

import numpy as np
import pytest
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import train_screens
from chats import read_chats
from conftest import missing
from pairs import Variation, examples_of
from provenance_guard.judges._local import models
from provenance_guard.judges._local.catalog import SMALL


@pytest.fixture(scope="module")
def chats():
    return read_chats()


@pytest.fixture(scope="module")
def examples(chats):
    rng = random.Random(0)
    vary = Variation(chats, rng)
    return [example for chat in rng.sample(chats, 12) for example in examples_of(vary(chat))]


def test_marks_are_taken_out_of_the_text_and_kept_as_ranges(chats):
    claims = [claim for chat in chats for claim in chat.claims]
    assert not [claim.text for claim in claims if "[[" in claim.text or not claim.heard]
    assert any(claim.text[slice(*claim.marked[0])].startswith("because") for claim in claims if claim.marked)
    assert all(any(frame in m.content for m in chat.messages) for chat in chats for frame in chat.frames)


def test_a_screen_learns_its_rows(examples):
    rows = [(example.question.features("plain"), example.label == "G", 0) for example in examples]
    inputs, answers = train_screens.matrix(rows), np.array([row[1] for row in rows])
    assert 0 < answers.mean() < 1
    assert ((inputs @ train_screens.fit(inputs, answers) > 0) == answers).mean() > 0.9


def test_the_network_computes_what_the_judge_does_and_a_step_changes_it(examples, tmp_path):
    if importlib.util.find_spec("torch") is None:
        missing("needs PyTorch")
    import torch

    from fitting import fit, judging_losses, row_of
    from network import Network

    folder = SMALL.base.fetch()
    network, tokenizer = Network(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    network.start_from({name: torch.tensor(array) for name, array in load_file(SMALL.adapter).items()})
    rows = [row_of(example, tokenizer, by_words=True) for example in examples[:6]]

    def support(row):
        ids, marks = torch.tensor([row.ids]), torch.tensor([row.marks])
        with torch.no_grad():
            return float(network.eval()(ids, marks, ids >= 0)[0][0, :5].softmax(0)[:2].sum())

    before = list(map(support, rows))
    assert before == pytest.approx(
        [models.load("small").read(e.question.pair).support for e in examples[:6]], abs=0.2
    )
    list(fit(network, rows, 1e-3, tmp_path / "checkpoint.pt", judging_losses))
    assert list(map(support, rows)) != before
