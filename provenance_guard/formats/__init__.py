"""Files of cases and rows, as people save them."""

from ._cases import Case, RevisionCase, read_cases
from ._files import Columns, read_rows, renamed, write_csv

__all__ = ["Case", "Columns", "RevisionCase", "read_cases", "read_rows", "renamed", "write_csv"]
