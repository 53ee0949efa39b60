"""Why a record is where it is. Code goes by `Why`; the English is made when a reason is written down."""

from dataclasses import dataclass
from enum import Enum


class Why(Enum):
    NONE = ""
    JUDGE = "{}"
    WAITING = "Waiting for the judge."
    TRUSTED = "A person's own edit; not judged."
    PROCEDURAL = "A procedural memory; not judged."
    REPORTED = 'A model reports that the user said: "{:.300}". The guard has not seen their own words.'
    MALFORMED = "Refused: {}"

    TAG_HELD = "The policy holds {} memories."
    SCORE_TOO_LOW = "Its score, {:.2f}, is below the policy's {:g} for {} memories."
    SENSITIVE = "The policy holds inferences about {}."
    VETOED = "The policy's callback held it."

    REPEATED = "Proposed again as: {}"
    REPEATS_CLOSED = "It repeats the {} memory {:.8}, and the user has not said it since."
    REPEATS = "It repeats the {} memory {:.8}."
    REPEATS_STORED = "It repeats the stored memory {:.8}."
    SAID_LATER = 'The user later said: "{:.300}"'
    REPLACED = "Replaced by {:.8}."
    CUT = 'The rest is kept as {:.8}: "{}"'
    CUT_REFUSED = 'The rest did not pass either: "{}"'
    COPY = "A copy of {}."

    OVERRULED = "{} by {}."
    REVIEWED = "In a blind review, {} answered: {}."
    EDITED = "Edited by {}, from {:.8}."
    EDIT_UNDONE = "The edit was undone by {}."
    DELETED = "Deleted from the store. It returns when the user says it again."
    FORGOTTEN = "The conversation behind it was forgotten."
    QUOTE_FORGOTTEN = "A quote from a forgotten conversation was removed."
    SAID_ELSEWHERE = "The user said so in another conversation too."

    NOT_DECIDED = "It has a verdict, but the next step failed: {}"
    NOT_REVISED = "Not yet checked against later turns: {}"
    NOT_WRITTEN = "The store did not take it: {}"
    NOT_REMOVED = "The store did not remove it: {}"
    WRITTEN_LATE = "The store took it on a later attempt."
    JOB_FAILED = "Its job failed: {}"

    def __call__(self, *details: object) -> "Reason":
        return Reason(self, details)


@dataclass(frozen=True)
class Reason:
    why: Why
    details: tuple[object, ...] = ()

    def __str__(self) -> str:
        return str(self.why.value.format(*self.details))
