"""The size advisor: which size for this customer, or should we keep quiet?"""

from sizerun.errors import needing

with needing("advisor"):
    from sizerun.advisor.model import Advisor

__all__ = ["Advisor"]
