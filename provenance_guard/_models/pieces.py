"""Cuts text into a model's word pieces with SentencePiece, in far less memory than `tokenizers` takes."""

import base64
import json
import struct
from pathlib import Path
from typing import NamedTuple

from .hub import built

_NORMAL, _UNKNOWN, _CONTROL = 1, 2, 3
_FORMAT = 1
"""Part of a built vocabulary's file name. Raise it with any change to what `_vocabulary` makes."""


class Encoding(NamedTuple):
    ids: list[int]
    sequence_ids: list[int | None]
    """For each token, which text it is from. The model's own marks are from none."""
    offsets: list[tuple[int, int]]


class Pieces:
    """For a unigram model's tokenizer.json. `name` tells its built vocabulary from others."""

    def __init__(self, folder: Path, name: str, most_tokens: int) -> None:
        from sentencepiece import SentencePieceProcessor

        model = built(f"pieces-{name}-{_FORMAT}.model", lambda: _vocabulary(folder / "tokenizer.json"))
        self._pieces = SentencePieceProcessor(
            model_proto=model if isinstance(model, bytes) else model.read_bytes()
        )
        marks = ("<s>", "</s>") if self._pieces.id_to_piece(0) == "<s>" else ("[CLS]", "[SEP]")
        self._most, (self._first, self._last) = most_tokens, map(self._pieces.piece_to_id, marks)

    def encode(self, *texts: str) -> Encoding:
        """One text or two, between the model's marks. If too long, the longer gives way."""
        found = [
            list(zip(cut["ids"], cut["offsets"], strict=True))
            for cut in map(self._pieces.EncodeAsOffsetMapping, texts)
        ]
        room = self._most - len(texts) - 1
        found[-1] = found[-1][: max(room // len(texts), room - sum(map(len, found[:-1])))]
        found[0] = found[0][: room - sum(map(len, found[1:]))]
        tokens: list[tuple[int, int | None, tuple[int, int]]] = [(self._first, None, (0, 0))]
        for side, pieces in enumerate(found):
            tokens += [(id, side, offsets) for id, offsets in pieces]
            tokens.append((self._last, None, (0, 0)))
        return Encoding(*map(list, zip(*tokens, strict=True)))


def _vocabulary(path: Path) -> bytes:
    """SentencePiece's ModelProto. Its own Python classes for that need a later protobuf than Mem0 allows."""
    described, model = json.loads(path.read_bytes()), []
    special = {token["content"] for token in described["added_tokens"] if token["special"]}
    for number, (piece, score) in enumerate(described["model"]["vocab"]):
        # As controls, "[SEP]" and its like are never made of a user's text.
        kind = (
            _UNKNOWN if number == described["model"]["unk_id"] else _CONTROL if piece in special else _NORMAL
        )
        model.append(_field(1, _field(1, piece.encode()) + struct.pack("<BfBB", 0x15, score, 0x18, kind)))
    steps = described["normalizer"].get("normalizers", [described["normalizer"]])
    rules = b"".join(base64.b64decode(step.get("precompiled_charsmap", "")) for step in steps)
    return b"".join([*model, _field(3, _field(2, rules))])


def _field(number: int, content: bytes) -> bytes:
    size, head = len(content), [number << 3 | 2]
    while size > 127:
        head, size = [*head, size & 127 | 128], size >> 7
    return bytes([*head, size]) + content
