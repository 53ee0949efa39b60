"""Tells resent turns from new ones: by message id, else by aligning sequences, never by text alone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_STARTS = 32


class Incoming(NamedTuple):
    digest: str
    message_id: str | None
    by_user: bool


class Known(NamedTuple):
    """A recorded turn. Parents make a tree, since histories may branch or interleave."""

    id: int
    parent_id: int | None
    digest: str
    message_id: str | None


def align(incoming: Sequence[Incoming], known: Iterable[Known], last_id: int | None) -> list[int | None]:
    """For each incoming message the id of the turn that it repeats, or None. `last_id` is the newest turn."""
    tree = _Tree(known)
    last_user = max((place for place, message in enumerate(incoming) if message.by_user), default=-1)
    matches: list[int | None] = []
    anchor, moved_on = 0, False
    while (place := len(matches)) < len(incoming):
        if named := tree.by_message_id.get((incoming[place].message_id, incoming[place].digest)):
            run = [named]
        elif moved_on and not incoming[place].by_user:
            run = []  # the reply to a new turn is new, whatever its words
        else:
            runs = (tree.run(start, incoming, place) for start in tree.starts(incoming[place].digest, anchor))
            resent = (r for r in runs if _is_resent(r, incoming, place, anchor, last_id, last_user))
            run = max(resent, key=lambda r: (len(r), r[0].parent_id == anchor, r[-1].id), default=[])
        anchor = max([anchor, *(turn.id for n, turn in enumerate(run) if incoming[place + n].by_user)])
        moved_on = not run and (moved_on or incoming[place].by_user)
        matches.extend([turn.id for turn in run] or [None])
    return matches


def _is_resent(
    run: list[Known],
    incoming: Sequence[Incoming],
    place: int,
    anchor: int,
    last_id: int | None,
    last_user: int,
) -> bool:
    """Whether a run of equal texts is history, as opposed to the same thing said again."""
    messages = incoming[place : place + len(run)]
    attached = place == 0 or anchor > 0
    if sum(message.by_user for message in messages) >= 2 or (attached and last_user >= place + len(run)):
        return True
    # Differing ids decide only here, because some frameworks give resent history fresh ids.
    if any(m.message_id and turn.message_id for m, turn in zip(messages, run, strict=True)):
        return False
    at_end = run[-1].id == last_id and (place == 0 or len(run) >= 2)
    return at_end or (anchor > 0 and (len(run) >= 2 or run[0].parent_id == anchor))


class _Tree:
    def __init__(self, known: Iterable[Known]) -> None:
        turns = sorted(known)
        self.by_message_id: dict[tuple[str | None, str], Known] = {
            (turn.message_id, turn.digest): turn for turn in turns if turn.message_id
        }
        self._children = {(turn.parent_id, turn.digest): turn for turn in turns}
        self._by_digest = defaultdict(list)
        for turn in turns:
            self._by_digest[turn.digest].append(turn)

    def starts(self, digest: str, after: int) -> list[Known]:
        """Of a text said very often, a resent history starts at one of the first or last times."""
        turns = [turn for turn in self._by_digest[digest] if turn.id > after]
        return turns if len(turns) <= 2 * _STARTS else turns[:_STARTS] + turns[-_STARTS:]

    def run(self, start: Known, incoming: Sequence[Incoming], place: int) -> list[Known]:
        run = [start]
        while place + len(run) < len(incoming):
            child = self._children.get((run[-1].id, incoming[place + len(run)].digest))
            if child is None:
                break
            run.append(child)
        return run
