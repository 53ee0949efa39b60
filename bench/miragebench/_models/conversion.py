"""Converts a SmolLM2 or SmolLM3 model from the hub to 4-bit GGUF, once, without PyTorch."""

import json
import re
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  It teaches numpy the weights' bfloat16.
import numpy as np
import platformdirs
from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache
from safetensors import safe_open

from provenance_guard import ConfigError
from provenance_guard.formats.terminal import note

# By model type and vocabulary size: llama.cpp's name for the way that text is cut into words.
_FAMILIES = {("llama", 49_152): "smollm", ("smollm3", 128_256): "smaug-bpe"}


def converted(name: str) -> tuple[Path, str]:
    """The GGUF file, and the revision and quantisation that it was made with."""
    folder = _fetched(name, "config.json").parent
    config = json.loads((folder / "config.json").read_text())
    family = _FAMILIES.get((config.get("model_type"), config.get("vocab_size")))
    if family is None:
        raise ConfigError(f"Only SmolLM models are converted. For {name}, give local:OWNER/REPO/FILE.gguf.")
    path = platformdirs.user_cache_path("provenance-guard") / f"{folder.name}-q4_0.gguf"
    if not path.exists():
        note(f"Converting {name} for llama.cpp. This happens once.")
        path.parent.mkdir(parents=True, exist_ok=True)
        writer = gguf.GGUFWriter(path.with_suffix(".part"), config["model_type"], use_temp_file=True)
        _add_settings(writer, config)
        _add_tokenizer(writer, config, name, family)
        for file in _weight_files(name):
            _add_weights(writer, config, _fetched(name, file))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        path.with_suffix(".part").replace(path)
    return path, f"{folder.name} Q4_0"


def _fetched(name: str, file: str) -> Path:
    cached = try_to_load_from_cache(name, file)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))


def _weight_files(name: str) -> list[str]:
    return sorted(file for file in list_repo_files(name) if re.fullmatch(r"model[\w-]*\.safetensors", file))


def _chat_template(name: str) -> str:
    settings = json.loads(_fetched(name, "tokenizer_config.json").read_text("utf-8"))
    template = settings.get("chat_template") or _fetched(name, "chat_template.jinja").read_text("utf-8")
    # Thinking aloud would take minutes a call on a CPU.
    return f"{{%- set enable_thinking = false -%}}{template}"


def _add_settings(writer: Any, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: Any, config: dict[str, Any], name: str, family: str) -> None:
    tokenizer = json.loads(_fetched(name, "tokenizer.json").read_text("utf-8"))
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    vocabulary = tokenizer["model"]["vocab"] | special
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_chat_template(name))


def _add_weights(writer: Any, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    weights: Any = safe_open(path, "np")
    for key in weights.keys():  # noqa: SIM118
        tensor, name = weights.get_tensor(key).astype(np.float32), names.get_name(key, [".weight"])
        if count := heads.get(key.split(".")[-2]):
            # llama.cpp rotates neighbouring dimensions, where the hub's layout pairs the two halves.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            # The word vectors are also the output layer, where four bits cost the most.
            kind = gguf.GGMLQuantizationType["Q8_0" if "embed" in key else "Q4_0"]
            writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
