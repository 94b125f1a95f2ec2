"""References of little traffic, which start from the bundled networks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import kstest

import corner_metadrive as cm
from benchmarks.calibration import folds
from corner_metadrive import Distribution
from corner_metadrive.generator.training import label
from corner_metadrive.library import adaptation
from corner_metadrive.library import training as library_training
from corner_metadrive.library.card import make_card
from corner_metadrive.library.fitting import read_roles
from corner_metadrive.library.pool import Pool
from corner_metadrive.library.recipes import DEFAULT, PAPER
from corner_metadrive.library.training import Training
from corner_metadrive.reference.calibration import KNOTS, halfway_warp
from corner_metadrive.reference.features import SIZE_COLUMNS, features
from corner_metadrive.reference.model import ReferenceModel
from corner_metadrive.reference.schedule import Schedule
from corner_metadrive.risk.kinematics import Kinematics
from corner_metadrive.risk.measures import RISKS
from corner_metadrive.risk.scores import crps
from tests.scenes import Car, history
from tests.traffic import write_recordings

A39 = Path(__file__).parents[2] / "data" / "DLR-Highway-Traffic-dataset_v1-1-0.zip"
EVEN = Distribution(np.linspace(0, 4, 65), np.linspace(0, 1, 65))
BRIEF = replace(DEFAULT, adapting=Schedule(epochs=1, rate=1e-3, decay=0.0, batch=512))


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("highD") / "data")


@pytest.fixture(scope="module")
def roles(recordings):
    return read_roles(recordings, "auto", 0)


def training(roles, recipe=DEFAULT, seed=0):
    return Training(roles["fit"], roles["stop"], roles["calibrate"], recipe, seed)


def vehicles(clips):
    return {(clip.history.recording, vehicle) for clip in clips for vehicle in clip.vehicle_ids}


def name(history):
    return history.recording, history.ego, history.frame


def test_the_warp_goes_halfway_to_a_known_distortion():
    levels = np.random.default_rng(0).random(20_000) ** 2  # their CDF is the square root
    warped = halfway_warp(levels, levels)(EVEN, 5)
    assert warped.cdf(4 * KNOTS) == pytest.approx((KNOTS + np.sqrt(KNOTS)) / 2, abs=0.005)


def test_an_atom_of_the_right_size_is_not_taken_for_an_error():
    levels = np.random.default_rng(0).random(20_000)
    warp = halfway_warp(np.minimum(levels, 0.6), np.where(levels > 0.6, 1.0, levels))
    assert np.abs(warp.shifts).max() < 0.005


@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
def test_no_outcomes_make_the_warp_rule_a_value_out(level):
    levels = np.full(40, level)
    assert (np.diff(halfway_warp(levels, levels)(EVEN, 5).cdf(4 * KNOTS)) >= np.diff(KNOTS) / 2 - 1e-9).all()


def test_the_columns_that_are_blurred_most_are_the_sizes():
    past = history(Car(), Car(x=40, length=12.0, width=2.5))
    assert np.exp(features(Kinematics([past]))[0, :, SIZE_COLUMNS]) == pytest.approx(past.sizes)


def test_adapting_learns_what_the_bundled_reference_gets_wrong(roles, bundled, tmp_path):
    def overread(clips):
        """From a tracker whose speeds are 4 % too high."""
        return replace(clips, states=clips.states * [1, 1, 1.04, 1])

    fresh = overread(cm.read_clips(write_recordings(tmp_path / "fresh", seed=1)))
    histories, values = [clip.history for clip in fresh], fresh.table["pet"].to_numpy()

    def judged(reference):
        found = reference(histories)
        low, high = np.array([each.percentile(value) for each, value in zip(found, values, strict=True)]).T
        p = np.random.default_rng(0).uniform(low, high)
        return np.mean(list(map(crps, found, values))), kstest(p, "uniform").statistic, np.mean(p > 0.99)

    before, error_before, _ = judged(bundled.models.references["pet"])
    after, error, beyond = judged(training({role: overread(clips) for role, clips in roles.items()}).pet_reference)
    assert after < 0.9 * before
    assert error < 0.08 < 0.5 < error_before
    assert beyond < 0.025


def test_no_label_comes_from_a_network_that_saw_its_vehicles(roles, monkeypatch):
    clips = {name(clip.history): clip for role in ("fit", "stop", "calibrate") for clip in roles[role]}
    seen, adapted = [], library_training.adapted

    def watched(start, outcomes, *arguments, **options):
        seen.append(vehicles(clips[name(each)] for each in outcomes.histories))
        return adapted(start, outcomes, *arguments, **options)

    monkeypatch.setattr(library_training, "adapted", watched)
    monkeypatch.setattr(library_training, "examples", lambda _, labels: labels)
    trainer = training(roles, BRIEF)
    for role, labels in zip(("fit", "stop"), trainer.examples(), strict=True):
        assert labels.any(axis=1).mean() > 0.5
        for row in np.flatnonzero(labels.any(axis=1))[::10]:
            clip = roles[role][row]
            [stranger] = [k for k, known in enumerate(seen) if known.isdisjoint(vehicles([clip]))]
            [reference] = ReferenceModel.of([trainer.fold_networks[stranger]])([clip.history])
            assert labels[row] == pytest.approx(label(clip.pet, reference), abs=1e-4)
    assert set.union(*seen) >= vehicles(roles["stop"]) | vehicles(roles["calibrate"])


def test_the_seed_decides_an_adapted_reference(roles):
    past, ttc = [history(Car(), Car(x=40, speed=25))], RISKS["ttc"]
    one, same, other = (training(roles, BRIEF, seed).further_reference(ttc)(past)[0].target(0.9) for seed in (0, 0, 1))
    assert one == same != other


def test_plentiful_traffic_and_the_papers_recipe_are_trained_from_scratch(roles, monkeypatch):
    assert set(training(roles).starts) == {"pet", "ttc"}
    assert not training(roles, PAPER).starts
    monkeypatch.setattr(adaptation, "FEW_EGOS", 50)
    assert not training(roles).starts


def test_the_benchmark_judges_every_clip_once_by_a_fit_on_other_vehicles(tmp_path):
    clips = cm.read_clips(write_recordings(tmp_path / "data", recordings=4, seconds=20))
    held, parts = zip(*folds(clips, 0), strict=True)
    assert (np.sum(held, axis=0) == 1).all()
    for mask, part in zip(held, parts, strict=True):
        groups = [vehicles(each) for each in (clips.take(mask), *part)]
        assert sum(map(len, groups)) == len(set.union(*groups))


@pytest.mark.extended
def test_the_a39s_card_is_inside_its_max_band():
    roles = read_roles(A39, "auto", 0)
    histories = list(Pool(roles["test"], "test", 0))
    card = make_card(histories, training(roles).pet_reference(histories), roles["test"].table["pet"].to_numpy())
    assert card["pit_max"] <= card["pit_max_band"]
    assert 0.005 <= card["beyond"][0.99][0] <= 0.02
    assert card["crps"] <= 0.097  # the mean of three fits from scratch, rounded up
