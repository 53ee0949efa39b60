"""A policy as a JSON file."""

import json
import os
from pathlib import Path

from pydantic import BaseModel, ValidationError

from .._base.errors import ConfigError
from .._decide.policy import Policy

POLICY_VARIABLE = "PROVENANCE_GUARD_POLICY"


class _Settings(BaseModel, extra="forbid", str_to_lower=True, str_strip_whitespace=True):
    """Only the types. `Policy` has the defaults, and checks the values."""

    mode: str = ""
    store: str | list[str] = ""
    min_stated_score: float = 0
    min_inferred_score: float = 0
    min_generated_score: float | None = None
    hold_sensitive: bool | str | list[str] = False
    retire_score: float = 0
    doubt_score: float = 0


def read_policy(path: str | os.PathLike[str]) -> Policy:
    """From a JSON object of `Policy`'s settings. Those left out have their defaults."""
    try:
        given = json.loads(Path(path).expanduser().read_bytes())
        return Policy(**_Settings.model_validate(given).model_dump(exclude_unset=True))
    except OSError as error:
        raise ConfigError(f"Cannot read the policy {path}: {error.strerror}.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"{problem['loc'][0]}: {problem['msg']}" if problem["loc"] else "it is not a JSON object"
    except (json.JSONDecodeError, UnicodeError) as error:
        cause = f"it is not JSON ({error})"
    except ConfigError as error:
        cause = str(error).rstrip(".")
    raise ConfigError(f"The policy {path} cannot be used: {cause}.")


def write_policy(path: str | os.PathLike[str], policy: Policy) -> None:
    """All but `on_verdict`, which is code."""
    settings = {name: getattr(policy, name) for name in _Settings.model_fields}
    Path(path).expanduser().write_text(json.dumps(settings, indent=2) + "\n", "utf-8")
