"""A planner in any language: a child process that answers each JSON line with one of its own."""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import suppress
from typing import Any

import numpy as np

from corner_metadrive.equipment import Vehicle
from corner_metadrive.errors import InputError
from corner_metadrive.planning.logbook import log_values
from corner_metadrive.planning.protocol import BadAction, Observation
from corner_metadrive.planning.waypoints import Clock, Trajectory
from corner_metadrive.scene import DT, History

PROTOCOL = 1
GRACE = 2.0  # s that a program has to exit, once its input is closed
MAX_LINE = 1 << 20  # bytes


def split_command(command: str, folder: str) -> list[str]:
    """The words of a command line, with the program's full path first. No shell ever sees them."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"The planner command {command!r} cannot be read: {error}.") from None
    if not words:
        raise InputError("Give a command after exec:, as in exec:./my_planner.")
    program = shutil.which(os.path.join(folder, words[0]) if os.sep in words[0] else words[0])  # noqa: PTH118
    if program is None:
        raise InputError(f"{words[0]} is not a program that can be run. Build it, or give its path, as in exec:./NAME.")
    return [program, *words[1:]]


class Program:
    """One process serves episode after episode. After a fault it is stopped, and the next episode starts another."""

    def __init__(self, command: str, folder: str, arguments: dict[str, Any]) -> None:
        self._words, self._folder, self._arguments = split_command(command, folder), folder, arguments
        self._process: Any = None

    def reset(self, history: History, seed: int, vehicle: Vehicle) -> None:
        if self._process is None:
            self._process = subprocess.Popen(
                self._words, cwd=self._folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        past = {name: getattr(history, name).tolist() for name in ("positions", "velocities", "sizes", "valid")}
        past["lane_edges"] = history.road.lane_edges.tolist()
        message = {"type": "reset", "protocol": PROTOCOL, "seed": int(seed), "arguments": self._arguments}
        self._clock = Clock(self._ask({**message, "history": past, "vehicle": vars(vehicle)}).get("rate", 1 / DT))

    def act(self, obs: Observation) -> Any:
        if self._clock.due(obs):
            answer = self._ask(_step_message(obs))
            if ("action" in answer) == ("waypoints" in answer):
                self.close()
                raise BadAction(f'The program must answer with either "action" or "waypoints", not {list(answer)}.')
            self._action = answer.get("action")
            self._trajectory = Trajectory(answer["waypoints"], obs) if "waypoints" in answer else None
        return self._action if self._trajectory is None else self._trajectory.track(obs)

    def close(self) -> int | None:
        """Stop the program, and return its exit code."""
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(BrokenPipeError):
            process.stdin.close()
        process.stdout.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE)
        process.kill()
        return int(process.wait())

    def _ask(self, message: dict[str, Any]) -> dict[str, Any]:
        with suppress(BrokenPipeError):  # reported below, with the exit code
            self._process.stdin.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
            self._process.stdin.flush()
        line = self._process.stdout.readline(MAX_LINE)
        if not line:
            raise BadAction(f"The program ended with exit code {self.close()} without answering.")
        with suppress(ValueError):
            if isinstance(answer := json.loads(line), dict):
                log_values(answer.get("log") or {})
                return answer
        self.close()
        raise BadAction(f"The program wrote {line[:200]!r}, which is not a JSON object. Send logs to standard error.")


def _step_message(obs: Observation) -> dict[str, Any]:
    """The observation without its padding."""
    return {
        "type": "step",
        "time": np.asarray(obs["time"]).item(),
        "ego": obs["ego"].tolist(),
        "others": obs["others"][obs["valid"] != 0].tolist(),
        "ids": np.flatnonzero(obs["valid"]).tolist(),
        "lane_edges": obs["lane_edges"][: np.asarray(obs["lanes"]).item() + 1].tolist(),
        "desired_speed": np.asarray(obs["desired_speed"]).item(),
        "last_action": obs["last_action"].tolist(),
    }
