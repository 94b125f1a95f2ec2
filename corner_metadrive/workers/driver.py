"""What a worker does: generate scenarios, and drive one planner through them."""

import contextvars
import gc
import hashlib
import math
import pickle
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corner_metadrive.errors import InputError, printable
from corner_metadrive.options import WORLD_OPTIONS
from corner_metadrive.planning.logbook import Logbook
from corner_metadrive.planning.protocol import BadAction, Planner
from corner_metadrive.request import RequestGrid
from corner_metadrive.risk.measures import risk_named
from corner_metadrive.runs.results import TIMING_COLUMNS, Failure, Result
from corner_metadrive.scene import DT, Scenario
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.observation import first_of
from corner_metadrive.sim.outcome import Outcome
from corner_metadrive.sim.resizing import resized
from corner_metadrive.sim.rollout import roll_out
from corner_metadrive.workers.job import Job
from corner_metadrive.workers.watch import Watch

if TYPE_CHECKING:
    from corner_metadrive.envs.single import CornerPercentileEnv
    from corner_metadrive.library.library import Library

ERROR_LENGTH = 300  # characters in the table; the traceback has the rest
LOADING = 60.0  # s, beyond the timeout, to build a planner or to reset the env


def episode_seed(seed: int, scenario: Scenario) -> int:
    """What the planner's `reset` gets. It depends on no order, so a replay gets the same."""
    text = f"{seed} {scenario.history.key} {scenario.name or scenario.label()} {scenario.draw}"
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest()) >> 1


class Prepared(NamedTuple):
    batched: bool  # it drives many episodes at once
    as_imported: bool  # the caller changed nothing in its modules, so that its name gives the same planner


class Driver:
    """`announce` hears of each time limit (see `Watch`) and of each scenario that aiming is about to try."""

    def __init__(self, job: Job, announce: Callable[[Any], None] = lambda _: None) -> None:
        self._job, self._options, self._announce = job, job.options, announce
        self._watch = Watch(announce)
        self._planner: Planner | None = None
        self._env: CornerPercentileEnv | None = None
        self._failed = False
        self._cold = True  # the planner has not yet driven
        self._as_imported: bool | None = None
        self._as_planner = contextvars.copy_context().run  # so that its np.seterr does not reach our own arithmetic
        self._candidate: Scenario | None = None

    def prepare(self) -> Prepared:
        """Have a sound planner, or raise InputError."""
        if self._planner is None or self._failed:
            with self._watch.limit(self._options.timeout + LOADING):
                if self._planner is not None:  # a fault may have left it in any state
                    with suppress(Exception):
                        self._planner.close()
                    self._planner = None
                    gc.collect()  # it may hold a lock or a port that its successor needs
                self._planner, self._failed, self._cold = self._as_planner(self._load), False, True
        if self._options.sim == "metadrive" and self._env is None:
            from corner_metadrive.envs.single import CornerPercentileEnv

            import_module("corner_metadrive.plugin.world")  # a MetaDrive that cannot load is no fault of one episode
            planner, world = self._planner, self._options.values(WORLD_OPTIONS)
            self._env = CornerPercentileEnv(scenarios=(), interface=planner.interface, policy=planner.policy, **world)
            self._env.drive_on = self._options.drive_on
        batched = self._env is None and self._planner.batched and self._options.aim != "planner"
        return Prepared(batched, bool(self._as_imported))

    def generate(self, part: Sequence[RequestGrid]) -> bytes:
        from corner_metadrive.scenario_store import scenario_bytes  # a worker that only drives needs no polars

        self._library.forget()  # or the last bits would depend on the parts that this worker had before
        return scenario_bytes(scenario for grid in part for scenario in self._library.fulfil(grid, self._options.ego))

    def drive(self, scenarios: Sequence[Scenario], warm_up: float) -> list[Result] | Failure:
        """`warm_up` is how many seconds a newly built planner may run over the timeout."""
        self.prepare()
        for scenario in scenarios:
            risk_named(scenario.risk)  # a measure that is missing is no fault of the planner's
        aiming = self._options.aim == "planner" and scenarios[0].p is not None
        library, self._candidate = self._library if aiming else None, None
        try:
            if library is not None:
                return [self._aim(library, scenarios[0], warm_up)]
            return [Result(each.metrics, each) for each in self._warm_roll_out(scenarios, warm_up)]
        except BaseException as error:  # sys.exit() too
            self._failed = True
            status = "bad_action" if isinstance(error, BadAction) else "error"
            line = printable(f"{type(error).__name__}: {error}").splitlines()[0][:ERROR_LENGTH]
            return Failure(status, line, printable(traceback.format_exc()), self._candidate)

    def roll_out(self, scenarios: Sequence[Scenario]) -> list[Outcome]:
        """Drive a prepared planner, and let its faults through. Only a batched one takes several scenarios."""
        planner, options, watch = self._planner, self._options, self._watch
        assert planner is not None
        scenarios = [resized(scenario, options.ego) for scenario in scenarios]  # as a replay gets them, for its seed
        seeds = [episode_seed(options.seed, scenario) for scenario in scenarios]
        with watch.limit(options.timeout + LOADING):
            if self._env is None:
                equipment: dict[str, Any] = {"ego": options.ego, "sensors": options.sensors}
                episodes = Episodes(scenarios, traffic=options.traffic, drive_on=options.drive_on, **equipment)
                simulation: Any = episodes
            else:
                simulation = _InEngine(self._env, scenarios[0], seeds[0])
                episodes = self._env.world.scenes.episodes
            histories = list(map(episodes.history, range(len(episodes))))
            vehicles = list(map(episodes.vehicle, range(len(episodes))))
        in_batches, seconds = self._env is None and planner.batched, list[float]()
        period = DT if self._env is None else self._env.period
        scripted_steps = math.ceil(max(scenario.duration for scenario in scenarios) / period - 1e-9)

        def act(obs: Any) -> Any:
            if len(seconds) == scripted_steps:  # it drives on
                watch.renew(options.timeout)
            obs = obs if in_batches or self._env else first_of(obs)
            start = watch.now()
            actions = self._as_planner(planner.act_batch if in_batches else planner.act, obs)
            seconds.append((watch.now() - start) / len(scenarios))
            return actions.reshape(-1, 2)

        logbook = Logbook(episodes)
        with watch.limit(options.timeout), logbook.listening():
            if in_batches:
                self._as_planner(planner.reset_batch, histories, seeds, vehicles)
            else:
                self._as_planner(planner.reset, histories[0], seeds[0], vehicles[0])
            outcomes = roll_out(simulation, act)
        if not planner.policy:  # MetaDrive runs a BasePolicy inside its own step, where its time cannot be told apart
            timing = dict(zip(TIMING_COLUMNS, (1e3 * float(np.mean(seconds)), 1e3 * max(seconds)), strict=True))
            for outcome in outcomes:
                outcome.metrics.update(timing)
        return [replace(outcome, view=logbook.view(episode)) for episode, outcome in enumerate(outcomes)]

    def _warm_roll_out(self, scenarios: Sequence[Scenario], warm_up: float) -> list[Outcome]:
        """A first episode that needed the time to warm up does not count: it is driven again, within the timeout."""
        if self._cold:
            self._cold, self._watch.grace, self._watch.overran = False, warm_up, False
            try:
                outcomes = self.roll_out(scenarios)
            finally:
                self._watch.grace = 0.0
            if not self._watch.overran:
                return outcomes
        return self.roll_out(scenarios)

    def close(self) -> None:
        for each in (self._planner, self._env):
            if each is not None:
                each.close()

    def _load(self) -> Planner:
        try:
            if self._as_imported is None:
                self._as_imported = not self._job.state.restore()
            spec = pickle.loads(self._job.planner)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The planner did not reach its worker process: {error!r}. Name it as file.py:Name."
            ) from None
        planner: Planner = spec.load()
        if planner.interface == "metadrive" and self._options.sim == "batched":
            raise InputError(f"The planner {spec.name} uses MetaDrive's sensors, which need --sim metadrive.")
        return planner

    @cached_property
    def _library(self) -> "Library":
        from corner_metadrive.library.library import Library

        return Library.open(self._options.data, device=self._options.device)

    def _aim(self, library: "Library", scenario: Scenario, warm_up: float) -> Result:
        from corner_metadrive.workers.aim import aim

        def rollout(candidate: Scenario) -> Outcome:
            self._candidate = candidate
            self._announce(candidate)
            return self._warm_roll_out([candidate], warm_up)[0]

        aimed = aim(library, scenario, rollout)
        outcome = rollout(aimed.scenario)  # the row is that of the stored scenario, as a replay would give it
        row = outcome.metrics | {"aim": aimed.verdict, "rollouts": aimed.rollouts}
        return Result(row, outcome, aimed=aimed.scenario)


class _InEngine:
    """One episode of the env, as a `Simulation`."""

    def __init__(self, env: "CornerPercentileEnv", scenario: Scenario, seed: int) -> None:
        self._env = env
        self._obs, _ = env.reset(seed=seed, options={"scenario": scenario})
        self.done = env.world.scenes.episodes.done

    def observe(self) -> Any:
        return self._obs

    def step(self, actions: Any) -> None:
        self._obs = self._env.step(actions[0])[0]

    def outcomes(self) -> list[Outcome | None]:
        return [self._env.outcome]
