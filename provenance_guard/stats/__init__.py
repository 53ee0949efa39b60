"""What a ledger says of a team's own traffic: rates, regressions, and thresholds from their reviews."""

from ._calibration import Calibration, Errors, calibrate
from ._comparison import Comparison, Disagreement, Estimate, compare, estimate_cost
from ._intervals import Figure
from ._regression import Regression, regression
from ._summary import Group, Selection, Stats, stats

__all__ = [
    "Calibration",
    "Comparison",
    "Disagreement",
    "Errors",
    "Estimate",
    "Figure",
    "Group",
    "Regression",
    "Selection",
    "Stats",
    "calibrate",
    "compare",
    "estimate_cost",
    "regression",
    "stats",
]
