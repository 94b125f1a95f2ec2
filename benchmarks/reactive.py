"""What reactive traffic changes: python -m benchmarks.reactive [LIBRARY] [--split dev] [--histories N]"""

import argparse
from collections import Counter
from collections.abc import Callable

import numpy as np

import corner_metadrive as cm
from corner_metadrive.scene import FRAMES, Scenario
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.rollout import roll_out

REQUESTS = (0.5, 0.9, 0.95)
HISTORIES_AT_ONCE = 50


def brakes_firmly(obs: dict) -> np.ndarray:
    """Sheds 7 m/s at 3.5 m/s², short of a hard brake, and keeps straight on."""
    return np.column_stack([-3.5 * (np.abs(obs["time"] - 2) < 1), -0.05 * obs["ego"][:, 4]])


def changed_while_following(scenarios: list[Scenario]) -> int:
    """In how many scenarios any vehicle leaves its script while the ego is where the generated ego is."""
    episodes = Episodes(scenarios, traffic="reactive")
    script = episodes.states.copy()
    for frame in range(1, FRAMES):
        x, y, vx, vy, heading, _ = script[:, frame, 0].T
        episodes.place(np.column_stack([x, y, heading, np.hypot(vx, vy)]))
    return int((episodes.states != script)[:, :, 1:].any(axis=(1, 2, 3)).sum())


def overlap(outcome: object, scenario: Scenario) -> bool:
    """Whether two of the other vehicles overlap, after some left their script."""
    if outcome.others is None:
        return False
    apart = (
        np.abs(outcome.others[:, None] - outcome.others) * 2
        - (scenario.sizes[1:, None] + scenario.sizes[1:])[:, :, None]
    )
    return bool(np.triu((apart < 0).all(axis=-1).any(axis=-1), 1).any())


def tally(scenarios: list[Scenario], act: Callable) -> Counter:
    counts = Counter(episodes=len(scenarios))
    outcomes = (roll_out(Episodes(scenarios, traffic=traffic), act) for traffic in ("scripted", "reactive"))
    for scenario, scripted, reactive in zip(scenarios, *outcomes, strict=True):
        before, after = (
            each.metrics["rear_collision"] and not each.metrics["at_fault"] for each in (scripted, reactive)
        )
        crashed = scripted.metrics["collision"] != "none"
        counts.update(
            blameless_rear_scripted=before,
            blameless_rear_reactive=after,
            new_collisions=not crashed and reactive.metrics["collision"] != "none",
            reacted_without_a_crash=not crashed and reactive.others is not None,
            background_overlaps=overlap(reactive, scenario),
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--split", default="test")
    parser.add_argument("--histories", type=int, default=400)
    arguments = parser.parse_args()
    library = cm.Library.open(arguments.data)
    histories = library.sample(arguments.histories, arguments.split)
    totals, changed = {"IDM/MOBIL": Counter(), "firm braking": Counter()}, 0
    for start in range(0, len(histories), HISTORIES_AT_ONCE):
        scenarios = library.generate_many(histories[start : start + HISTORIES_AT_ONCE], REQUESTS, draws=2)
        totals["IDM/MOBIL"].update(tally(scenarios, cm.IDMMobil().act_batch))
        totals["firm braking"].update(tally(scenarios, brakes_firmly))
        changed += changed_while_following(scenarios)
    print(library.source.notice)
    for driver, counts in totals.items():
        removed = 1 - counts["blameless_rear_reactive"] / max(counts["blameless_rear_scripted"], 1)
        print(f"{driver}: {removed:.1%} removed;", ", ".join(f"{name} {count:d}" for name, count in counts.items()))
    print(f"Following the generated ego: traffic changed in {changed} episodes")


if __name__ == "__main__":
    main()
