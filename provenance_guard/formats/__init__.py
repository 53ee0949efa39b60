"""Files of cases and rows, as people save them."""

from ._cases import Case, RevisionCase, read_cases
from ._files import Columns, read_rows, read_text, renamed, write_csv
from ._policy import read_policy, write_policy

__all__ = [
    "Case",
    "Columns",
    "RevisionCase",
    "read_cases",
    "read_policy",
    "read_rows",
    "read_text",
    "renamed",
    "write_csv",
    "write_policy",
]
