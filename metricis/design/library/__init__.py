"""Standard activities as forms with CDASH fields, units and code lists."""

from metricis.design.library.forms import standard_form
from metricis.design.library.matching import concepts

__all__ = ["concepts", "standard_form"]
