"""The ledger. All SQL is in here: `Ledger` opens a `Book` on one person, or a reader across people."""

from .book import Book
from .database import Ledger, ledger_url
from .records import AUTOMATIC_ATTEMPTS
from .tables import EventRow, JobRow, RecordRow, TurnRow, now
from .turns import message_of

__all__ = [
    "AUTOMATIC_ATTEMPTS",
    "Book",
    "EventRow",
    "JobRow",
    "Ledger",
    "RecordRow",
    "TurnRow",
    "ledger_url",
    "message_of",
    "now",
]
