"""Sweeps on a Ray cluster that the test starts on 127.0.0.1."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import corner_metadrive as cm
from tests.hand_built import EXITS, Faulty, Noisy, drive, table, wait_for

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: loopback only, and no probe for a route
        from ray.cluster_utils import Cluster

        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # in case Ray was imported before
        # Ray's API server asks the cloud metadata addresses where it runs, even with usage statistics off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        node = {"num_cpus": 2, "num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 100 * 2**20}
        node |= {"node_ip_address": "127.0.0.1", "include_dashboard": False, "no_monitor": True}
        cluster = Cluster(initialize_head=True, head_node_args=node)
        try:
            assert cluster.address.startswith("127.0.0.1:")
            yield cluster.address
        finally:
            cluster.shutdown()


def test_a_worker_that_is_killed_midway_costs_no_episode(address, tmp_path):
    log = tmp_path / "started.log"
    with ThreadPoolExecutor() as threads:

        def kill_the_actor():
            wait_for(log.with_suffix(".pids").exists)
            log.with_suffix(".go").touch()
            os.kill(int(log.with_suffix(".pids").read_text().split()[0]), signal.SIGKILL)

        killed = threads.submit(kill_the_actor)
        run = drive(Noisy, 20, ray=address, workers=None, planner_args={"log": str(log), "stall": 10})
        killed.result()
    assert log.read_text().split().count("10") == 2
    assert table(run).equals(table(drive(Noisy, 20)))


def test_a_sweep_gives_the_same_table_as_on_one_machine(address):
    options = {"histories": [0, EXITS], "p": 0.9, "draws": 1, "sim": "batched", "workers": 1, "progress": False}
    remote = cm.sweep(Faulty, ray=address, **options)
    assert remote.episodes["status"].to_list() == ["ok", "crashed"] * 2
    assert table(remote).equals(table(cm.sweep(Faulty, **options)))
    with pytest.raises(cm.InputError, match="did not load"):
        drive(Noisy, ray=address, planner_args={"gap": 1})
