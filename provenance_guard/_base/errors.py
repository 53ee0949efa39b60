"""Errors, split by who has to act."""


class GuardError(Exception):
    """Base of every error that provenance-guard raises on purpose."""


class InputError(GuardError, ValueError):
    """A message, claim, id or file is malformed or past a limit. Nothing was changed."""


class ConfigError(GuardError, ValueError):
    """The guard is set up in a way that cannot work."""


class JudgeError(GuardError):
    """A judge could not answer. The guard keeps the claims as pending."""


class LedgerError(GuardError):
    """The ledger cannot be opened, read or written."""


class BacklogError(GuardError):
    """The backlog of background work is at its bound, or did not empty in time."""


class NoEvidenceWarning(UserWarning):
    """A memory was written with no conversation to check it against, and is pending."""


def describe(error: BaseException) -> str:
    """One line about a failure, fit to be a record's reason."""
    text = " ".join(str(error).split())[:400]
    return text if isinstance(error, GuardError) else f"{type(error).__name__}: {text}"
