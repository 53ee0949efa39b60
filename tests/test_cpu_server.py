"""The pilot's engine, on a tiny model of random weights."""

import json
from threading import Thread

import numpy as np
import pytest
from safetensors.numpy import save_file

from cpu_server.batching import Batcher, Text
from cpu_server.decoder import Decoder, _Product

WORDS, WIDTH = 200, 64


@pytest.fixture
def decoder(tmp_path):
    rng = np.random.default_rng(0)
    shapes = {"model.embed_tokens": (WORDS, WIDTH), "lm_head": (WORDS, WIDTH)}
    norms = ["model.norm"]
    for start in ("model.layers.0", "model.layers.1"):
        norms += [f"{start}.input_layernorm", f"{start}.post_attention_layernorm"]
        shapes |= {f"{start}.self_attn.{name}_proj": (WIDTH // 2, WIDTH) for name in "kv"}
        square = "self_attn.q", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"
        shapes |= {f"{start}.{name}_proj": (WIDTH, WIDTH) for name in square}
    weights = {name: rng.normal(0, 0.2, shape) for name, shape in shapes.items()}
    weights |= dict.fromkeys(norms, np.ones(WIDTH))
    save_file(
        {f"{n}.weight": w.astype("float32") for n, w in weights.items()}, tmp_path / "model.safetensors"
    )
    config = {
        "hidden_size": WIDTH,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "num_hidden_layers": 2,
    }
    (tmp_path / "config.json").write_text(json.dumps(config | {"rope_theta": 1e4, "rms_norm_eps": 1e-6}))
    return Decoder(tmp_path, threads=1)


def written(decoder, prompts):
    batcher, texts = Batcher(decoder, -1, 10**8), [Text(prompt, 6, 0, 0, None) for prompt in prompts]
    for text in texts:
        batcher.asked.put(text)
    Thread(target=batcher.run, daemon=True).start()
    assert {text.ended.result(30) for text in texts} == {"length"}
    return [text.tokens[-6:] for text in texts]


def test_texts_that_share_a_start_and_a_batch_come_out_as_they_do_alone(decoder):
    a, b, c = (part.tolist() for part in np.random.default_rng(1).integers(WORDS, size=(3, 150)))
    prompts = [a + b, a + c, a + c + b, a + b, a[:40] + c, c]
    alone = [written(decoder, [prompt])[0] for prompt in prompts]
    assert written(decoder, prompts) == alone
    assert len(set(map(tuple, alone))) == 5


def test_an_outlier_does_not_spoil_the_integer_product():
    rng = np.random.default_rng(0)
    matrix, states = (rng.normal(size=shape).astype("float32") for shape in ((32, 256), (8, 256)))
    states[:, 0], matrix[:, 0] = 200, 0
    exact = states @ matrix.T
    assert np.std(_Product([matrix], 1)(states) - exact) < 0.25 * np.std(exact)
