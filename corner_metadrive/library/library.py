"""A library: models fitted on some recordings, with held-out histories of the same traffic."""

import hashlib
import json
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from corner_metadrive.distribution import Distribution, check_percentile
from corner_metadrive.equipment import RECORDED_EGO, Vehicle
from corner_metadrive.errors import InputError, check_count
from corner_metadrive.exposure import Exposure
from corner_metadrive.generator.encounters import can_give
from corner_metadrive.library import card, store
from corner_metadrive.library.fulfilment import fulfil
from corner_metadrive.library.levels import Levels, leading_to
from corner_metadrive.library.moments import Moments
from corner_metadrive.library.pool import Pool
from corner_metadrive.library.provenance import mended_lines, reading_notices
from corner_metadrive.library.tally import count_moments
from corner_metadrive.notices import Notice
from corner_metadrive.numerics import default_float_errors
from corner_metadrive.options import check_options
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.request import Request, RequestGrid, checked_grids
from corner_metadrive.risk.measures import RISKS, risk_named
from corner_metadrive.scenario_store import read_table
from corner_metadrive.scene import (
    BY_DEMAND,
    DEFAULT_RISK,
    HORIZON,
    STEPS,
    History,
    Scenario,
    Source,
    check_anchored,
)
from corner_metadrive.sim.resizing import suits
from corner_metadrive.storage import read_manifest

if TYPE_CHECKING:
    from corner_metadrive.library.models import Models

REMEMBERED = 4096  # references


class Library:
    """Open one with `Library.open`."""

    def __init__(self, path: Path, device: str = "cpu") -> None:
        self.path, self.device = path.resolve(), device
        self.manifest = read_manifest(path, "library")
        self.source = Source(**self.manifest["source"])
        self._pools: dict[str, Pool] = {}
        self._stand_ins: dict[str, Moments] = {}
        self._references: OrderedDict[tuple[int, str], Distribution] = OrderedDict()

    @classmethod
    def open(
        cls, data: "str | Path | Library | None" = None, *, device: str = "cpu",
        models: "str | Path | Library | None" = None,
    ) -> "Library":  # fmt: skip
        """The bundled library, a library folder, or recordings, which are fitted once and cached.

        With `models` (a library, or "bundled"), recordings are not fitted but run under those models, uncalibrated.
        """
        if isinstance(data, Library) and models is None:
            return data
        if data == "":
            raise InputError("The data's path is empty. Name a library or recordings, or leave it out.")
        path = data.path if isinstance(data, Library) else Path(data or "bundled").expanduser()
        if path == Path("bundled") and not path.exists():
            path = store.BUNDLED
        if store.is_library(path):
            if models is not None:
                raise InputError("`models` is for recordings too few to fit. Give those as the data, or leave it out.")
            return cls(path, device)
        from corner_metadrive.library import fitting

        if models is None:
            # The cache would not notice that a user's measure has changed, so it holds only ours.
            risks = [name for name, risk in RISKS.items() if risk.built_in]
            return cls(store.cached(path, "", lambda out: fitting.fit(path, out, risks=risks, device=device)), device)
        lender = cls.open(models, device=device)
        return cls(store.cached(path, lender.id, lambda out: fitting.borrow(path, lender.path, out)), device)

    is_library = staticmethod(store.is_library)

    def __reduce__(self) -> tuple[type["Library"], tuple[Path, str]]:
        return Library, (self.path, self.device)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Library":
        return self  # only its caches change, and a copy would read its files again

    def __repr__(self) -> str:
        return f"<Library of {self.source.name}{' (simulated)' * self.source.simulated}>"

    @cached_property
    def id(self) -> str:
        """A hash of the models and the histories."""
        content = json.dumps([self.manifest["files"], self.manifest["models"]], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @property
    def notices(self) -> list[Notice]:
        """What every output made from this library must say."""
        return [self.source.notice, *card.warnings(self.manifest), *reading_notices(self.manifest)]

    def tail_notices(self, percentiles: Iterable[float], risk: str = DEFAULT_RISK) -> list[Notice]:
        """A warning for each request that lies further into the tail than the held-out clips can support."""
        return list(filter(None, (card.tail_warning(self.manifest, p, risk) for p in percentiles)))

    def notices_for(self, grid: RequestGrid) -> list[Notice]:
        """What the data cannot vouch for in these requests."""
        if grid.by in BY_DEMAND:
            ids = [history.id for history in grid.histories]
            return [each for value in grid.values for each in self.levels.notices(grid.by, value, ids)]
        return self.tail_notices(grid.values if grid.by == "p" else (), grid.risk)

    def describe(self) -> str:
        return "\n".join([*self.notices, *card.description(self.manifest), *mended_lines(self.manifest)])

    @cached_property
    def models(self) -> "Models":
        from corner_metadrive.library.models import Models

        return Models.load(self.path / store.WEIGHTS, self.manifest["models"], self.device)

    @cached_property
    def exposure(self) -> Exposure | None:
        """How often its traffic asks for each demand. Format 1 did not measure that."""
        return Exposure.of(self.manifest["exposure"]) if "exposure" in self.manifest else None

    def require_levels(self) -> Exposure:
        if self.exposure is None:
            raise InputError(
                f"Requests by rarity or demand need a refit: {self.path} has library format 1, which does not know "
                "how often its traffic asks for each demand. Run `corner fit` on its recordings again."
            )
        return self.exposure

    @cached_property
    def levels(self) -> Levels:
        return Levels(self.require_levels(), Moments.read(self.path / store.MOMENTS, self._pooled))

    @property
    def _pooled(self) -> int:
        return int(self.manifest["clips"]["test"] + self.manifest["clips"]["dev"])

    @property
    def histories(self) -> Pool:
        """The test pool. `histories[i].id` is i."""
        return self.pool("test")

    def pool(self, split: str) -> Pool:
        """The "dev" or the "test" pool. They share no vehicle, and no weights were fitted on either."""
        self._check_split(split)
        if split not in self._pools:
            first_id = self.manifest["clips"]["test"] * (split == "dev")
            self._pools[split] = Pool(Clips.load(self.path, split, self.source), split, first_id)
        return self._pools[split]

    def _check_split(self, split: str) -> None:
        check_options(split=split)
        if not self.manifest["clips"][split]:
            raise InputError('Recordings run under borrowed models are all in the test pool. Pass split="test".')

    def history(self, id: int) -> History:
        """The history with this id, from either pool or from the moments."""
        pool = self._pool_of(id)
        if pool is None:
            last, test = (
                self._pooled + self.manifest.get("moments", {}).get("kept", 0) - 1,
                self.manifest["clips"]["test"],
            )
            raise InputError(f"There is no history {id!r}. Ids run from 0 to {last}, dev's from {test}.")
        return pool[int(id) - pool.first_id]

    def _pool_of(self, id: object) -> Pool | Moments | None:
        if not isinstance(id, Integral) or id < 0:
            return None
        if int(id) < self._pooled:
            return self.pool("test" if int(id) < self.manifest["clips"]["test"] else "dev")
        return self.levels.moments if self.exposure and int(id) - self._pooled < len(self.levels.moments) else None

    def is_moment(self, history: History) -> bool:
        """Whether it is one of those that `moments_of` gives."""
        return (self.exposure is None or history.id >= self._pooled) and self._holds(history)

    def _holds(self, history: History) -> bool:
        return self._pool_of(history.id) is not None and self.history(history.id).key == history.key

    def sample(
        self, n: int | None, split: str = "test", seed: int = 0, *, risk: str = DEFAULT_RISK,
        encounter: str | None = None, where: Callable[[History], bool] | None = None, exactly: bool = True,
        rarity: float | None = None, demand: float | None = None, ego: Vehicle = RECORDED_EGO,
    ) -> list[History]:  # fmt: skip
        """`n` eligible histories, or all, balanced over vehicle counts, recordings and egos.

        With `rarity` or `demand`, they are drawn by their chance of leading there instead. A larger sample begins with
        a smaller one. Finding fewer than `n` is an error, unless `exactly` is off. With `ego`, they are of its kind.
        """
        n, seed = None if n is None else check_count("The number of histories", n), check_count("The seed", seed, 0)
        asked = checked_grids({"rarity": rarity, "demand": demand}, 1, risk, encounter)
        if sum(len(grid.values) for grid in asked) > 1:
            raise InputError("A sample is for one level. Give one rarity or one demand.")

        def screen(offered: list[History]) -> list[History]:
            offered = [history for history in offered if suits(history, ego)]
            return [history for history in self._eligible(offered, risk, encounter) if not where or where(history)]

        if asked:
            self._check_split(split)
            level = self.levels.of(asked[0].by, asked[0].values[0])
            rng = np.random.default_rng(seed)
            order = filter(where, leading_to(self.levels.moments, level, split, encounter, rng, ego))
        else:
            order = filter(None, self.pool(split).balanced(seed, screen))
        found = list(islice(order, n))
        if exactly and len(found) < (n or 1):
            kind = " that fit the request and the filters" * bool(asked or where or encounter or risk != DEFAULT_RISK)
            kind += f" for a {ego.kind} of this size" * bool(ego.kind)
            raise InputError(
                f"The {split} pool of {self.source.name} has {len(found):,} histories{kind}, and {n or 1:,} were "
                "asked for. Ask for fewer, or fit more recordings."
            )
        return found

    def moments_of(self, split: str) -> Moments:
        """Its moments, of which `rows_of(split)` are this side's. In format 1, the pool stands in for them."""
        self._check_split(split)
        if self.exposure is None and split not in self._stand_ins:
            self._stand_ins[split] = Moments.of_pool(self.pool(split))
        return self.levels.moments if self.exposure else self._stand_ins[split]

    def tally(self, split: str) -> pl.DataFrame:
        """How many moments of each stretch of its traffic have each demand."""
        if self.exposure is not None:
            return read_table(self.path / store.TALLY)
        pool, demands = self.pool(split), self.moments_of(split).demands
        return count_moments(pool.clips.table.select("recording", stretch=pool.clusters, demand=demands))

    def with_histories(self, grid: RequestGrid, n: int, split: str, seed: int, **choice: Any) -> list[RequestGrid]:
        """The grid's requests over a sample of `n`, which by rarity or demand is another for each value.

        `choice` are `where`, `exactly` and `ego`.
        """
        choice |= {"risk": grid.risk, "encounter": grid.encounter}
        if grid.by not in BY_DEMAND:
            return [grid.over(self.sample(n, split, seed, **choice))]
        levels: list[dict[str, Any]] = [{grid.by: value} for value in dict.fromkeys(grid.values)]
        samples = [self.sample(n, split, seed, **choice, **level) for level in levels]
        return [replace(grid, histories=h, values=[level[grid.by]]) for h, level in zip(samples, levels, strict=True)]

    @default_float_errors
    def _eligible(self, histories: list[History], risk: str, encounter: str | None) -> list[History]:
        measure = risk_named(risk)
        histories = [history for history in histories if measure.eligible(history)]
        if not encounter and measure.most_at_cap >= 1:
            return histories
        pairs = zip(histories, self.references(histories, risk), strict=True)
        if encounter:
            return [history for history, reference in pairs if can_give(encounter, history, reference)]
        return [history for history, reference in pairs if 1 - reference.left_limit(measure.cap) <= measure.most_at_cap]

    def reference(self, history: History, risk: str = DEFAULT_RISK) -> Distribution:
        """The distribution of the risk that naturally follows this history."""
        return self.references([history], risk)[0]

    @default_float_errors
    def references(self, histories: Iterable[History], risk: str = DEFAULT_RISK) -> list[Distribution]:
        histories, measure, known = _checked(histories), risk_named(risk), self._references
        new = {history.key: history for history in histories if (history.key, risk) not in known}
        for history in new.values():
            if not measure.eligible(history):
                raise InputError(
                    f"History {history.id} is not {measure.subject}, so it has no {risk.upper()} reference. "
                    f'Take histories from library.sample(n, risk="{risk}").'
                )
        if not all(map(self._holds, new.values())):
            warnings.warn(card.uncalibrated(self.source.name), stacklevel=2)
        if risk not in self.models.references:
            raise InputError(
                f"{self.source.name} has no {risk.upper()} reference: it had too few clips of {measure.subject}, or "
                "was fitted or opened before that measure was registered. Use PET, open it anew, or fit it again."
            )
        if new:
            known.update(zip(((key, risk) for key in new), self.models.references[risk]([*new.values()]), strict=True))
        found = [known[history.key, risk] for history in histories]
        while len(known) > REMEMBERED:
            known.popitem(last=False)
        return found

    def forget(self) -> None:
        """Drop the remembered references, whose last bits depend on the batch that they were worked out in."""
        self._references.clear()

    def recorded(self, history: History, risk: str = DEFAULT_RISK) -> Scenario:
        """The future that was recorded after one of its histories."""
        pool = self._pool_of(_checked([history])[0].id)
        if pool is None or not self._holds(history):
            raise InputError("This history is not one of the library's, so it has no recorded future here.")
        return replace(self.score(history, pool.future(history.id - pool.first_id), risk=risk), recorded=True)

    def score(
        self, history: History, positions: ArrayLike, p: float | None = None, *, risk: str = DEFAULT_RISK
    ) -> Scenario:
        """Any future (vehicles, 175, 2) as a scenario, for its risk and percentile. Its motion is not judged."""
        reference = self.reference(history, risk)
        unscored = Scenario(history, positions, reference, np.nan)  # type: ignore[arg-type]
        future = unscored.positions
        if future.shape[1] != STEPS + 1:
            raise InputError(f"A reference describes {HORIZON:g} s, so a future must have {STEPS + 1} frames.")
        check_anchored(history, future)
        p, target = (None, None) if p is None else (check_percentile(p), reference.target(p))
        value = risk_named(risk).measure(history, future)
        return Scenario(history, future, reference, value, p, target, risk=risk, exposure=self.exposure)

    def generate(self, history: History, p: float | None = None, draw: int = 0, **kind: Any) -> Scenario:
        """A future at percentile `p`, or such as `rarity=1000` or `pet=0.5`. Takes the keywords of `generate_many`."""
        scenarios = self.generate_many([history], p, [draw], **kind)
        if len(scenarios) != 1:
            raise InputError("generate takes one request. Use generate_many for several.")
        return scenarios[0]

    def generate_many(
        self, histories: Iterable[History], p: float | Sequence[float] | None = None, draws: int | Sequence[int] = 1,
        *, risk: str | None = None, encounter: str | None = None, **other: float | Sequence[float] | None,
    ) -> list[Scenario]:  # fmt: skip
        """Scenarios by history, request and draw. `draws` is how many, or which. `other` is such as `pet=0.5`."""
        grids = checked_grids({"p": p, **other}, draws, risk, encounter)
        if len(grids) != 1:
            raise InputError(
                "Give one of p=0.9, rarity=1000, demand=5, pet=0.5 and ttc=3. "
                "The recorded future is library.recorded(history)."
            )
        if grids[0].by in BY_DEMAND:
            self.require_levels()
        return self.fulfil(replace(grids[0], histories=_checked(histories)))

    def fulfil(self, requests: Iterable[Request], ego: Vehicle = RECORDED_EGO) -> list[Scenario]:
        """A scenario for each request. Those that need the generator go through it as one batch."""
        return fulfil(self, list(requests), Vehicle.of(ego))


def _checked(histories: Iterable[History]) -> list[History]:
    if not isinstance(histories, Iterable):
        raise InputError("Expected a list of histories, such as library.sample(8) or [history].")
    histories = list(histories)
    if strays := [history for history in histories if not isinstance(history, History)]:
        raise InputError(f"Expected a History, such as library.history(17) or clip.history, not {strays[0]!r:.60}.")
    if any(history.sensed is not None for history in histories):
        raise InputError("This history has passed through sensors. Give the true one: library.history(history.id).")
    return histories
