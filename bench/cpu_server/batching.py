"""Writes the texts in flight together, and reads a start that they share only once."""

import queue
from concurrent.futures import Future
from itertools import takewhile
from operator import eq
from typing import NoReturn

import numpy as np
from llguidance import LLMatcher

from .decoder import Array, Decoder, Piece

_TOKENS_A_STEP, _WORTH_WAITING, _GROWTH = 256, 16, 96
_TOP_K, _TOP_P = 40, 0.95


class Text:
    """A prompt and what is written after it."""

    shared: Array
    own: Array

    def __init__(
        self, prompt: list[int], most: int, temperature: float, seed: int, grammar: LLMatcher | None
    ) -> None:
        self.tokens, self.read = list(prompt), 0
        self.ended = Future[str]()
        self._limit, self._temperature, self._grammar = len(prompt) + most, temperature, grammar
        self._rng = np.random.default_rng(seed)
        self._add_forced()

    def write(self, logits: Array, stop: int) -> None:
        if self._grammar:
            logits[np.frombuffer(self._grammar.compute_logit_bias(), np.uint8)[: len(logits)] == 0] = -np.inf
        token = self._drawn(logits)
        if token != stop:
            self.tokens.append(token)
            if self._grammar:
                self._grammar.consume_token(token)
                self._add_forced()
        if token == stop or (self._grammar and self._grammar.is_stopped()):
            self.ended.set_result("stop")
        elif len(self.tokens) >= self._limit:
            self.ended.set_result("length")

    def _drawn(self, logits: Array) -> int:
        if not self._temperature:
            return int(logits.argmax())
        best = np.argpartition(-logits, _TOP_K)[:_TOP_K]
        best = best[np.argsort(-logits[best])]
        chances = np.exp((logits[best] - logits[best[0]]).astype(float) / self._temperature)
        chances *= np.cumsum(chances) - chances < _TOP_P * chances.sum()
        return int(self._rng.choice(best, p=chances / chances.sum()))

    def _add_forced(self) -> None:
        if self._grammar:
            self._grammar.consume_tokens(forced := self._grammar.compute_ff_tokens())
            self.tokens += forced


class Batcher:
    def __init__(self, decoder: Decoder, stop: int, cache_bytes: int) -> None:
        self.asked = queue.Queue[Text]()
        self._decoder, self._stop, self._cache_bytes = decoder, stop, cache_bytes
        self._waiting, self._running, self._done = list[Text](), list[Text](), list[Text]()

    def run(self) -> NoReturn:
        while True:
            while not (self.asked.empty() and (self._waiting or self._running)):
                self._waiting.append(self.asked.get())
            self._admit()
            self._step()

    def _admit(self) -> None:
        for text in list(self._waiting):
            others = {other: _in_common(text, other) for other in (*self._done, *self._running)}
            donor = max(others, key=lambda other: min(others[other], other.read), default=None)
            known = min(others[donor], donor.read) if donor else 0
            if any(others[other] > known + _WORTH_WAITING for other in self._running):
                continue
            text.shared = text.own = self._decoder.room(0)
            if donor:
                text.shared = (donor.shared if donor.shared.size else donor.own)[:, :, :, :known]
                text.own, text.read = donor.own[:, :, :, : known - text.shared.shape[3]], known
                # So long a stretch is a fixed prompt, which is better shared than copied for each call.
                if text.own.shape[3] > 1000:
                    text.shared = np.concatenate([text.shared, text.own], axis=3)
                    text.own = self._decoder.room(0)
            self._grow(text)
            self._waiting.remove(text)
            self._running.append(text)

    def _grow(self, text: Text) -> None:
        filled = text.own[:, :, :, : text.read - text.shared.shape[3]]
        text.own = self._decoder.room(len(text.tokens) - text.shared.shape[3] + _GROWTH)
        text.own[:, :, :, : filled.shape[3]] = filled

    def _step(self) -> None:
        pieces, left = dict[Text, Piece](), _TOKENS_A_STEP
        for text in self._running:
            tokens = text.tokens[text.read : text.read + max(left, 1)]
            used = text.read + len(tokens) - text.shared.shape[3]
            if used > text.own.shape[3]:
                self._grow(text)
            pieces[text], left = Piece(tokens, text.shared, text.own[:, :, :, :used]), left - len(tokens)
        for text, logits in zip(pieces, self._decoder.read(list(pieces.values())), strict=True):
            text.read += len(pieces[text].tokens)
            if text.read == len(text.tokens):
                text.write(logits, self._stop)
            if text.ended.done():
                self._running.remove(text)
                self._done.append(text)
        while sum(text.own.nbytes for text in self._done[:-1]) > self._cache_bytes:
            del self._done[0]


def _in_common(text: Text, other: Text) -> int:
    """A text's last token is always read anew, for its logits."""
    return sum(takewhile(bool, map(eq, text.tokens[:-1], other.tokens)))
