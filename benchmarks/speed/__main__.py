"""Every speed figure, with its baseline from the same run: python -m benchmarks.speed [PART ...]"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from .rows import Row, stock_episode_seconds

PARTS = (
    "gates",
    "episodes",
    "generating",
    "sweeps",
    "features",
    "reading",
    "starting",
    "judging",
    "pictures",
    "fitting",
    "scaling",
    "sixty",
)


def measure(part: str, stock: float) -> list[Row]:
    """On one thread. A part that times a whole command starts it as a user would, with both cores."""
    import torch

    module = import_module(f"{__package__}.{part}")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        return module.rows(stock)


def alone(function, *arguments):
    """In a process of its own: MetaDrive allows one engine a process, and no part should warm another's caches."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def line(row: Row) -> str:
    def cell(value: float | None) -> str:
        return "" if value is None else f"{value:{'.3g' if value < 999 else ',.0f'}} {row.unit}"

    measured, baseline, target = map(cell, (row.measured, row.baseline, row.target))
    ratio = f"{row.baseline / row.measured:,.1f}x" if row.baseline else ""
    missed = ", **missed**" * (row.target is not None and row.measured > row.target)
    return f"| {row.name} | {measured} | {baseline} | {ratio} | {target}{missed} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; all by default")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}")
    from benchmarks.speed import __main__ as importable  # a spawned process cannot find functions in `__main__`

    stock = alone(stock_episode_seconds)
    print(f"S, a stock ScenarioEnv episode: {1e3 * stock:.0f} ms\n")
    print("| what | measured | baseline | baseline over measured | target |\n|---|---|---|---|---|")
    for part in parts:
        print(*map(line, alone(importable.measure, part, stock)), sep="\n", flush=True)
