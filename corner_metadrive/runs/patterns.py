"""What failures have in common, beyond chance. docs/why-it-failed.md gives the method and its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
from polars import col

from corner_metadrive.runs.conditions import CONDITIONS, DEMANDING, Condition, described
from corner_metadrive.runs.situations import DEMAND
from corner_metadrive.runs.subgroups import FEWEST_FAILURES, is_lopsided, scan

MOST_PATTERNS = 3
LEAST_SHARE = 0.15  # of the failures, that a pattern must add to those before it
MAIN_SHARE = 0.75  # of the failures: a situation that holds so many says more than their demand does
SIMPLICITY = 0.85  # what a group's evidence is worth for each step of intricacy, among those that stand out
MOST_FAILURES, MOST_OTHERS = 400, 4000  # that are searched; a sample of so many is evidence enough

Group = tuple[Condition, ...]  # the episodes that meet them all
GROUPS: list[Group] = [(condition,) for condition in CONDITIONS]
GROUPS += [(first, second) for first, second in combinations(CONDITIONS, 2) if first.subject != second.subject]


@dataclass(frozen=True)
class Pattern:
    text: str
    conditions: tuple[str, ...]
    failures: int  # that it holds
    episodes: int  # that it holds, failed or not
    p_value: float  # of so strong a group, anywhere in the search, among failures that fall at random
    episode_ids: tuple[str, ...]  # of its failures


def find_patterns(
    episodes: pl.DataFrame, failed: pl.Series, what: str, whole: str, at_risk: pl.Series | None = None
) -> list[Pattern]:
    """The strongest first. `what` names the failures and `whole` the episodes, as in "new crashes" and "suite".

    at_risk: the episodes that could have failed so. One in which the baseline failed too cannot fail anew.
    """
    if (total := int(failed.sum())) < FEWEST_FAILURES:
        return []

    def pattern(group: Group, p_value: float) -> Pattern:
        """Its figures are of every episode, whatever the search took."""
        inside = marked.filter(_holds(group))
        ids = tuple(inside.filter("failed")["episode_id"])
        share = _percent(len(inside) / len(marked))
        text = f"{len(ids):,} of {total:,} {what} are {described(group)}, which are {share} of the {whole}."
        return Pattern(text, tuple(each.words for each in group), len(ids), len(inside), p_value, ids)

    marked = episodes.with_columns(failed=failed)
    left = sample = _sample(marked if at_risk is None else marked.filter(at_risk | failed))
    patterns: list[Pattern] = []
    explained: set[str] = set()
    # Any planner fails more often where more is asked, so only episodes of like demand are compared.
    while len(patterns) < MOST_PATTERNS and (found := _strongest(left, GROUPS, DEMAND.band.fill_null(-1))):
        candidate = pattern(*found)
        added = len(set(candidate.episode_ids) - explained)
        if added < max(LEAST_SHARE * total, candidate.failures / 2):  # it is minor, or an earlier one in other words
            break
        patterns.append(candidate)
        explained.update(candidate.episode_ids)
        left = left.filter(~_holds(found[0]))
    if not patterns or patterns[0].failures < MAIN_SHARE * total:
        # For the same reason, demand is a finding only where most episodes fail.
        beyond = [(each,) for each in DEMANDING if sample.select(col("failed").filter(each.holds).mean() > 0.5).item()]
        if found := _strongest(sample, beyond, pl.lit(0)):
            patterns.insert(0, pattern(*found))
    return patterns[:MOST_PATTERNS]


def _sample(marked: pl.DataFrame) -> pl.DataFrame:
    """With `counts`, for one failure of each history, since its other episodes may fail for the same reason."""
    shuffled = marked[np.random.default_rng(0).permutation(len(marked))]
    counts = col("failed") & (col("failed").cum_sum().over("history") == 1)
    stands_for_history = pl.when(col("failed").any().over("history")).then(counts)
    shuffled = shuffled.with_columns(
        counts=counts, stands_for_history=stands_for_history.otherwise(col("history").is_first_distinct())
    )
    room = pl.when("counts").then(MOST_FAILURES).otherwise(MOST_OTHERS)
    return shuffled.filter(pl.int_range(pl.len()).over("counts") < room)


def _strongest(sample: pl.DataFrame, groups: Sequence[Group], stratum: pl.Expr) -> tuple[Group, float] | None:
    """The simplest of the strongest that stand out, with its p-value."""
    if sample["counts"].sum() < FEWEST_FAILURES or not (distinct := _distinct(sample, groups)):
        return None
    groups, members = list(distinct.values()), np.frombuffer(b"".join(distinct), bool).reshape(-1, len(sample))
    failed, strata = sample["counts"].to_numpy(), sample.with_columns(stratum=stratum)["stratum"].to_numpy()
    intricacy, one_each = np.array(list(map(_intricacy, groups))), sample["stands_for_history"].to_numpy()
    # Chance may pick episodes, or whole histories, which have unlike numbers of them. A group must beat both.
    evidence, p_values = scan(members, intricacy, failed, strata)
    if evidence.any() and not one_each.all():
        by_history = scan(members[:, one_each], intricacy, failed[one_each], strata[one_each])
        evidence, p_values = np.minimum(evidence, by_history.evidence), np.maximum(p_values, by_history.p_values)
    worth = evidence * SIMPLICITY**intricacy
    for number in np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]:
        if _side_matters(sample, groups[number]):
            return groups[number], float(p_values[number])
    return None


def _distinct(sample: pl.DataFrame, groups: Sequence[Group]) -> dict[bytes, Group]:
    """Each set of episodes that the groups pick out, as a flag for each, in its simplest words."""
    conditions = {each.words: each.holds.fill_null(False) for each in (*CONDITIONS, *DEMANDING)}
    holds = {column.name: column.to_numpy() for column in sample.select(**conditions)}
    distinct: dict[bytes, Group] = {}
    for group in sorted(groups, key=_intricacy):
        members = holds[group[0].words] & holds[group[-1].words]
        if np.count_nonzero(members) >= FEWEST_FAILURES:
            distinct.setdefault(members.tobytes(), group)
    return distinct


def _side_matters(sample: pl.DataFrame, group: Group) -> bool:
    """Or a fault that knows no side would be put down to whichever has more traffic."""
    if all(each.mirrored is None for each in group):
        return True
    mirror = tuple(each if each.mirrored is None else each._replace(holds=each.mirrored) for each in group)
    here, there = (sample.filter(_holds(each)) for each in (group, mirror))
    failures = int(here["counts"].sum()), int(there["counts"].sum())
    return not failures[1] or is_lopsided(failures, (len(here), len(there)))


def _intricacy(group: Group) -> int:
    return len(group) - 1 + sum(not each.plain for each in group)


def _holds(group: Group) -> pl.Expr:
    return pl.all_horizontal(each.holds.fill_null(False) for each in group)


def _percent(share: float) -> str:
    return "under 1 %" if share < 0.01 else "over 99 %" if 0.99 < share < 1 else f"{100 * share:.0f} %"
