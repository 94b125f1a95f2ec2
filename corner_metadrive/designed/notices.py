"""What every output must say of designed scenarios."""

from collections.abc import Iterable

from corner_metadrive.notices import Notice
from corner_metadrive.scene import DESIGNED, Scenario

NOT_NATURAL = Notice.of("Designed scenarios", "they say nothing of how often this happens, and have no percentile.")


def notices_of(scenarios: Iterable[Scenario]) -> list[Notice]:
    return [NOT_NATURAL] * any(scenario.kind == DESIGNED for scenario in scenarios)
