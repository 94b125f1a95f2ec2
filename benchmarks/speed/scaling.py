"""Large runs. These rows take some ten minutes and 4 GB of disk."""

from benchmarks.speed.rows import Row
from benchmarks.speed.sweeps import cost, untargeted


def rows(stock: float) -> list[Row]:
    small, large = (cost(f"sweep --sim batched --histories 1000 --draws {draws}") for draws in (2, 20))
    return [
        Row(
            "corner sweep --sim batched, 100,000 requests against 10,000",
            large.seconds,
            "s",
            small.seconds,
            11 * small.seconds,
        ),
        Row("corner sweep --sim batched, 100,000 requests, all processes", large.gigabytes, "GB", small.gigabytes, 2.0),
        *map(
            untargeted, ("sweep --aim planner", "sweep --rarity 100,1000,10000 --histories 400", "search", "estimate")
        ),
    ]
