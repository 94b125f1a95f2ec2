"""What reading did to a recording."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class Ledger:
    """Counts by reason. Each step adds to them."""

    dropped: Counter[str] = field(default_factory=Counter)
    mended: Counter[str] = field(default_factory=Counter)
