"""Fits the screen that tells other languages from English, and the bridge between the sentence models."""

import random
from collections.abc import Iterator, Sequence

import numpy as np

from chats import DATA, FOREIGN, Chat, read_chats
from provenance_guard._models import embedder, language
from provenance_guard._text.words import FUNCTION_WORDS
from train_screens import Row, train

_ENGLISH_SENTENCES = 6000
_PENALTY = 0.3


def sentences_of(chat: Chat) -> list[str]:
    return [message.content[start:end] for message in chat.messages for start, end in message.sentences()]


def translations(chats: Sequence[Chat]) -> list[tuple[str, str]]:
    """Each claim of a chat in another language, with its English."""
    texts = [claim.text for chat in chats if chat.source.startswith(FOREIGN) for claim in chat.claims]
    return list(zip(texts[::2], texts[1::2], strict=True))


def language_rows(chats: Sequence[Chat]) -> Iterator[Row]:
    """Claims are known to be in one language. Turns of the foreign chats are at times in English."""
    for number, (native, english) in enumerate(translations(chats)):
        yield language.features(native), True, number
        yield language.features(english), False, number
    for number, line in enumerate((DATA / "other-languages.lst").read_text(encoding="utf-8").splitlines()):
        yield from [(language.features(line), True, number)] * 3
    for number, chat in enumerate(chats):
        foreign = chat.source.startswith(FOREIGN)
        for text in sentences_of(chat) + ([] if foreign else [claim.text for claim in chat.claims]):
            words = text.lower().split()
            if not foreign or sum(word in FUNCTION_WORDS for word in words) < len(words) / 4:
                yield language.features(text), foreign, number


def fit_bridge(chats: Sequence[Chat]) -> None:
    english = [text for chat in chats if not chat.source.startswith(FOREIGN) for text in sentences_of(chat)]
    pairs = translations(chats) + [
        (text, text) for text in random.Random(0).sample(english, _ENGLISH_SENTENCES)
    ]
    given = np.array([embedder.multilingual()(text) for text, _ in pairs])
    wanted = np.array([embedder.english()(text) for _, text in pairs])

    def solve(rows: slice) -> np.ndarray:
        inputs = given[rows]
        return np.linalg.solve(
            inputs.T @ inputs + _PENALTY * np.eye(embedder.DIMENSIONS), inputs.T @ wanted[rows]
        )

    apart = slice(0, 2000, 4)
    found = (given[apart] @ solve(slice(2000, None)) @ wanted[apart].T).argmax(axis=1)
    print(
        f"bridge: {(found == np.arange(len(found))).sum()} of {len(found)} unseen claims find their English"
    )
    np.save(embedder.BRIDGE, solve(slice(None)).astype(np.float16))


def main() -> None:
    chats = read_chats()
    train("foreign", list(language_rows(chats)))
    fit_bridge(chats)


if __name__ == "__main__":
    main()
