import numpy as np

import corner_metadrive as cm
from benchmarks.aim import rollouts_of
from corner_metadrive.library.realism import geometry
from corner_metadrive.workers.aim import aim


def test_aimed_requests_reach_the_planner_within_the_limits(bundled):
    run = cm.sweep(p=[0.3, 0.9], histories=10, draws=1, aim="planner", sim="batched", workers=1, progress=False)
    rows = run.episodes.drop_nulls("p").to_dicts()
    assert np.mean([row["aim"] == "met" for row in rows]) >= 0.7
    rollout = rollouts_of("idm-mobil")
    for row in rows:
        scenario = run.scenario(row["episode_id"])
        met = rollout(scenario).metrics
        off = np.clip(row["p"], met["percentile_low"], met["percentile_high"]) - row["p"]
        assert row["aim"] == ("met" if abs(off) <= 0.05 else "riskier" if off > 0 else "safer")
        shown = np.diff(scenario.history.velocities[1:, :, 0]) / 0.08
        moved = np.diff(scenario.positions[1:, :, 0], 2) / 0.04**2
        assert (moved.min(axis=1) >= np.minimum(shown.min(axis=1), -4)).all()
        assert (moved.max(axis=1) <= np.maximum(shown.max(axis=1), 2)).all()
        assert not geometry(scenario)["background_overlap"]


def test_a_planner_that_cannot_be_reached_uses_the_budget_and_no_more(bundled):
    scenario = bundled.generate(bundled.sample(1, encounter="follower")[0], 0.3)
    outcome = rollouts_of("idm-mobil")(scenario)
    outcome.metrics["value"], calls = 4.0, []
    aimed = aim(bundled, scenario, lambda tried: calls.append(tried) or outcome, budget=12)
    assert (aimed.verdict, aimed.rollouts, len(calls), aimed.scenario.request_met) == ("safer", 12, 12, False)
