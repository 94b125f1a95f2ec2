from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from corner_metadrive.distribution import Distribution
from corner_metadrive.generator.denoiser import condition
from corner_metadrive.generator.training import examples
from corner_metadrive.library.fitting import fit
from corner_metadrive.library.recipes import DEFAULT
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.request import Request
from corner_metadrive.risk.scores import crps
from corner_metadrive.scene import Clip, Scenario
from tests.scenes import UNIFORM, Car, history, scenario
from tests.traffic import write_recordings

pytestmark = pytest.mark.extended


def test_an_empirical_distribution_keeps_its_atoms_and_the_samples_crps():
    from benchmarks.quality.references import empirical

    sample = np.concatenate([np.zeros(10), np.random.default_rng(0).uniform(0, 4, 70), np.full(20, 4.0)])
    distribution = empirical(sample)
    assert distribution.percentile(0.0) == pytest.approx((0.9, 1.0))
    assert distribution.percentile(4.0) == pytest.approx((0.0, 0.2))
    exact = np.abs(sample - 1.3).mean() - np.abs(sample[:, None] - sample).mean() / 2
    assert crps(distribution, 1.3) == pytest.approx(exact, abs=1e-3)


def test_knn_and_the_forest_follow_the_history():
    from benchmarks.quality.references import knn, quantile_forest

    gaps = np.linspace(15, 105, 400)
    known = SimpleNamespace(histories=[history(Car(), Car(x=gap)) for gap in gaps], values=gaps / 30)
    for estimator in (knn, quantile_forest):
        found = estimator(known, [history(Car(), Car(x=gap)) for gap in (30, 90)])
        assert [each.quantile(0.5) for each in found] == pytest.approx([1, 3], abs=0.1)


def test_each_generator_learns_from_its_own_condition_and_sees_no_other():
    from benchmarks.quality.generators import DESIGNS, Baseline

    # The leader brakes the harder, the higher the request. Nothing in the history tells of it.
    requests = np.random.default_rng(0).uniform(0.1, 0.9, 256)
    scenes = [scenario(Car(), Car(x=60, acceleration=-2 * p)) for p in requests]
    clips = [Clip(scene.history, scene.positions, np.arange(2), scene.value, np.full(2, 175)) for scene in scenes]
    groups = examples(clips, np.array([condition(p, UNIFORM.target(p), UNIFORM) for p in requests]))
    schedule = Schedule(epochs=60, rate=8e-3, decay=0.0, batch=64)
    library = SimpleNamespace(score=lambda past, positions: Scenario(past, positions, UNIFORM, 0.0))

    for name, design in DESIGNS.items():
        baseline = Baseline(design, design.trained(groups, groups, schedule, (32, 1), seed=0, description=None))

        def braking(p, target_of, baseline=baseline):
            # A reference under which the target of p is the one that `target_of` has under the uniform one.
            reference = Distribution(np.array([0.0, UNIFORM.target(target_of), 4.0]), np.array([0.0, 1 - p, 0.9]))
            library.references = lambda histories: [reference] * len(histories)
            asked = [Request(scenes[0].history, "p", p, draw) for draw in range(16)]
            ends = [future.positions[1, -1, 0] for future in baseline.generate(library, asked)]
            return (60 + 30 * 6.96 - np.mean(ends)) / (6.96**2 / 2)

        assert [braking(0.2, 0.2), braking(0.8, 0.8)] == pytest.approx([0.4, 1.6], abs=0.25), name
        assert braking(0.2, 0.8) == (braking(0.8, 0.8) if name == "RADE" else braking(0.2, 0.2))


def test_the_command_prints_all_six_tables_beside_the_paper(tmp_path, tmp_path_factory, capsys, monkeypatch):
    from benchmarks.quality.__main__ import main

    monkeypatch.setattr("benchmarks.quality.risk_aware.CLIPS", 40)
    data = write_recordings(tmp_path_factory.mktemp("data"), vehicles=8, seconds=20)
    brief = Schedule(epochs=1, rate=1e-3, decay=0.0)
    recipe = replace(DEFAULT, reference=brief, further=brief, generator=brief)
    library = str(fit(data, tmp_path, recipe=recipe, progress=False))
    work = tmp_path_factory.mktemp("work")
    options = [library, "--work", str(work), "--histories", "4", "--draws", "1", "--epochs", "1", "--steps", "1"]
    main([str(data), *options, "--risk-aware"])
    text = capsys.readouterr().out
    tables = text.split("### Table ")[1:]
    assert [table[0] for table in tables] == list("123456")
    assert [table[0] for table in tables if "not measured" in table] == ["5"]  # too little car following here
    assert "capped at 1 epochs" in text
    assert "The method (default recipe, risk-aware stage)" in tables[3]
    assert "paired 95 % interval" in tables[0]
    assert "| STRIVE: omitted | - [13.06] |" in tables[1]

    [row] = [line for line in tables[0].splitlines() if "ECDF" in line]
    ours, theirs = row.split("|")[2].split()
    assert theirs == "[0.6039]"
    assert 0 < float(ours) < 4 / 3

    main([str(data), *options, "--tables", "2"])
    again = capsys.readouterr()
    assert "Reading" not in again.err  # nothing is trained twice
    assert set(again.out.splitlines()) <= set(text.splitlines())

    other = write_recordings(tmp_path_factory.mktemp("data"), vehicles=8, seconds=20, seed=1)
    with pytest.raises(SystemExit):
        main([str(other), *options])
    assert "was not fitted on" in capsys.readouterr().err
