"""Matplotlib plots for notebooks. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from corner_metadrive.distribution import Distribution
from corner_metadrive.render import palette
from corner_metadrive.render.footage import Footage
from corner_metadrive.scene import Scenario
from corner_metadrive.sim.outcome import Outcome

WIDTH = 12.0  # inches, of a new road view
INK = "#39424e"


def plot_scenario(scenario: Scenario, outcome: Outcome | None = None, ax: Axes | None = None) -> Axes:
    """The road view of the paper's Fig. 8, to scale: the script, or with an `outcome` what the planner drove.

    Histories are dashed and futures solid. Dots are at the anchor, and bodies at the end. A cross is the shared point.
    """
    footage = Footage.of(scenario, outcome)
    edges, past = scenario.history.road.lane_edges, scenario.history.positions
    low, high = past[footage.subjects, 0, 0].min() - 12, footage.poses[footage.subjects, -1, 0].max() + 12
    if ax is None:
        height = WIDTH * (np.ptp(edges) + 2) / (high - low)
        _, ax = plt.subplots(figsize=(WIDTH, height + 1.1), layout="constrained")
    ax.axhspan(edges[0], edges[-1], color="#f1f2f4", zorder=0)
    for y in edges:
        ax.axhline(y, color="#8b929b", linewidth=0.7, linestyle="-" if y in edges[[0, -1]] else (0, (6, 8)), zorder=1)
    for vehicle, track in enumerate(footage.poses):
        colour, layer = footage.colour(vehicle), 4 if vehicle in footage.subjects else 2
        ax.plot(*past[vehicle].T, color=colour, linewidth=1.2, linestyle="--", zorder=layer)
        ax.plot(*track[:, :2].T, color=colour, linewidth=1.2, marker="o", markersize=3, markevery=[0], zorder=layer)
        ax.fill(*footage.outline(vehicle, -1).T, facecolor=colour, edgecolor=INK, linewidth=0.5, zorder=layer + 1)
    if (point := footage.shared_point) is not None:
        ax.plot(*point, "x", color="black", zorder=6)
    if (point := footage.contact(footage.last)) is not None:
        ax.plot(*point, "*", color=palette.CONTACT, markersize=11, zorder=6)
    ax.set(xlim=(low, high), ylim=(edges[0] - 1, edges[-1] + 1), aspect="equal", xlabel="x (m)", yticks=[])
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.set_title(footage.summary, loc="left", fontsize="medium")
    return ax


def plot_reference(
    reference: Distribution,
    p: float | Sequence[float] = (0.1, 0.5, 0.9),
    ax: Axes | None = None,
    label: str = "minimum PET (s)",
) -> Axes:
    """A history's reference distribution as its CDF, atoms as jumps, with the target of each request marked."""
    requests = np.atleast_1d(p).tolist()
    targets = [reference.target(request) for request in requests]
    if ax is None:
        _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    values, levels = [0, *reference.knots, reference.top], [0, *reference.levels, 1]
    ax.plot(values, levels, color=INK)
    ax.fill_between(values, levels, color=INK, alpha=0.07)
    for request, target in zip(requests, targets, strict=True):
        level, name = 1 - request, f"p={request:g}: {target:.2f} s"
        ax.plot(
            [0, target, target], [level, level, 0], ":o", markevery=[1], color=palette.of_request(request), label=name
        )
    ax.set(xlim=(0, 1.02 * reference.top), ylim=(0, 1.02), xlabel=label, ylabel="share of natural futures at or below")
    ax.spines[["right", "top"]].set_visible(False)
    if requests:
        ax.legend(title="targets", framealpha=1)
    return ax
