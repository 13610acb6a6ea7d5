"""Hard, nested budgets for agents in any framework. See docs/agents.md."""

from .budget import Budget, Reservation
from .errors import ApprovalRejected, BudgetExceeded, UnboundedRequest
from .governor import Governor
from .records import Meter, Price, Receipt, Usage

__all__ = [
    "ApprovalRejected",
    "Budget",
    "BudgetExceeded",
    "Governor",
    "Meter",
    "Price",
    "Receipt",
    "Reservation",
    "UnboundedRequest",
    "Usage",
]
