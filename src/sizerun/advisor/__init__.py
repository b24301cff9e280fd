"""The size advisor: which size for this customer, or should we keep quiet?"""

from sizerun.errors import needing

with needing("advisor"):
    from sizerun.advisor.auditing import Audit, audit
    from sizerun.advisor.evaluation import Evaluation, evaluate
    from sizerun.advisor.flags import FitFlags, find_flags
    from sizerun.advisor.model import Advisor

__all__ = ["Advisor", "Audit", "Evaluation", "FitFlags", "audit", "evaluate", "find_flags"]
