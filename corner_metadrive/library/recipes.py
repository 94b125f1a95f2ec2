"""The two ways to fit a library: ours, and the paper's as the baseline."""

from dataclasses import dataclass

from corner_metadrive.errors import check_choice
from corner_metadrive.generator.settings import Sampling
from corner_metadrive.reference.schedule import Schedule

# Raise it when a fit would come out differently, as with new bundled weights: cached libraries are then fitted again.
MODEL_VERSION = 3


@dataclass(frozen=True)
class Recipe:
    name: str
    network: str  # a key of reference.training.NETWORKS
    reference: Schedule
    folds: int
    # Without this, the reference is the mean of the fold networks. With it, it is one more network, fitted on all the
    # fitting clips, and the fold networks are trained so and only give labels.
    labelling: Schedule | None
    further: Schedule  # of the reference of each measure but PET
    generator: Schedule
    denoiser: tuple[int, int]  # width, blocks
    sampling: Sampling
    adapting: Schedule | None = None  # with this, references of little traffic start from the bundled networks


DEFAULT = Recipe(
    name="default",
    network="competing",
    reference=Schedule(epochs=16, rate=4e-3, decay=0.1, least_steps=300, most_steps=4000),
    folds=4,
    labelling=None,
    further=Schedule(epochs=12, rate=4e-3, decay=0.1, least_steps=200, most_steps=2000),
    generator=Schedule(epochs=80, rate=4e-3, decay=0.05, most_steps=16_000),
    denoiser=(64, 2),
    sampling=Sampling(),
    adapting=Schedule(epochs=7, rate=6e-3, decay=0.5, least_steps=100, most_steps=1000),
)
_PAPER_SCHEDULE = Schedule(epochs=80, rate=1e-3, decay=1e-4, patience=12)
PAPER = Recipe(
    name="paper",
    network="range",
    reference=_PAPER_SCHEDULE,
    folds=5,
    labelling=Schedule(epochs=47, rate=1e-3, decay=1e-4, patience=47),
    further=_PAPER_SCHEDULE,
    generator=DEFAULT.generator,
    denoiser=(128, 3),
    sampling=Sampling(steps=50, scale=2.5, guided_steps=15, separated_steps=5, ego_mobility=1.0, tries=1),
)


def recipe_named(name: str) -> Recipe:
    recipes = {recipe.name: recipe for recipe in (DEFAULT, PAPER)}
    check_choice("recipe", name, recipes)
    return recipes[name]
