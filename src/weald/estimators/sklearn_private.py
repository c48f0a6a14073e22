"""Everything that weald takes from scikit-learn's private API."""

from sklearn.utils._param_validation import Hidden, Interval, RealNotInt, StrOptions
from sklearn.utils.validation import _check_sample_weight as check_sample_weight

__all__ = ["Hidden", "Interval", "RealNotInt", "StrOptions", "check_sample_weight"]
