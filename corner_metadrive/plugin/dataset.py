"""Saves scenario descriptions as a ScenarioNet dataset, with the summaries that MetaDrive's tools filter by."""

import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from metadrive.scenario.scenario_description import ScenarioDescription
from metadrive.scenario.utils import dict_recursive_remove_array_and_set, extract_dataset_summary_and_mapping


def write_dataset(descriptions: Iterable[dict[str, Any]], folder: Path) -> int:
    """Like MetaDrive's `save_dataset`, but with one scenario in memory at a time. Returns how many there were."""
    summaries: dict[str, Any] = {}
    mapping: dict[str, str] = {}
    for description in descriptions:
        dataset, version = description["metadata"]["dataset"], description["version"]
        summary, subfolders, checked = extract_dataset_summary_and_mapping([description], dataset, version)
        summaries |= dict_recursive_remove_array_and_set(summary)
        mapping |= subfolders
        _save(checked, folder)
    names = ScenarioDescription.DATASET
    _save({names.SUMMARY_FILE: summaries, names.MAPPING_FILE: mapping}, folder)
    return len(mapping)


def _save(files: dict[str, Any], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(pickle.dumps(content))  # the format is pickle; we only ever write it
