"""The nodes that a cluster has or can add."""

import functools
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil
import ray

from viewseek.files.yaml_files import read_yaml_mapping
from viewseek.models.capacity import GpuNodes

_log = logging.getLogger(__name__)
_UNLIMITED = 10_000
_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def gpu_nodes() -> list[GpuNodes]:
    live = [_described(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]
    pools = [_described(*pool) for pool in _pools()]
    counts: dict[tuple[str | None, int], int] = {}
    for groups in (live, pools):  # a live node of a pool is in both, so the larger total holds
        for kind in {(group.accelerator, group.gpus_each) for group in groups}:
            total = sum(group.count for group in groups if (group.accelerator, group.gpus_each) == kind)
            counts[kind] = max(counts.get(kind, 0), total)
    return [GpuNodes(accelerator, gpus, count) for (accelerator, gpus), count in counts.items() if gpus and count]


def room_for_workers() -> tuple[int, dict[str, Any]]:
    """The CPUs that episode workers may count on, and the actor options that keep them there.

    A worker must neither start a GPU node nor keep one from being given back, unless there is no other kind.
    """
    live, pools = [node["Resources"] for node in ray.nodes() if node["Alive"]], _pools()
    billed = sorted({kind for pool in pools if (kind := _described(*pool).accelerator)})
    spare = [(resources, 1) for resources in live if _described(resources, 1).accelerator not in billed]
    planned = [(resources, count) for resources, count in pools if not resources.get("GPU")]
    cpus = int(max(sum(own.get("CPU", 0) * count for own, count in groups) for groups in (spare, planned)))
    if cpus and billed:
        return cpus, {"label_selector": {"ray.io/accelerator-type": f"!in({','.join(billed)})"}}
    return cpus or int(sum(resources.get("CPU", 0) for resources in live)), {}


def on_this_node() -> dict[str, Any]:
    return {"label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}


@functools.cache
def _pools() -> list[tuple[Mapping[str, float], int]]:
    """The resources and the most nodes of each of the autoscaler's node types. Ray has no call for them."""
    config = _launcher_config() or _kuberay_config()
    types, most = config.get("available_node_types", {}), config.get("max_workers", _UNLIMITED)
    return [
        (
            own.get("resources", {}),
            1 if name == config.get("head_node_type") else min(own.get("max_workers", most), most),
        )
        for name, own in types.items()
    ]


def _launcher_config() -> dict[str, Any]:
    """The file that this cluster's autoscaler was started with, if that runs on this node."""
    port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    for process in psutil.process_iter(["cmdline"]):
        flags = dict(
            word.split("=", 1) for word in process.info["cmdline"] or () if word.startswith("--") and "=" in word
        )
        if (
            "--logs-dir" in flags
            and "--autoscaling-config" in flags
            and flags.get("--gcs-address", "").endswith(f":{port}")
        ):
            return read_yaml_mapping(Path(flags["--autoscaling-config"]).expanduser())
    return {}


def _kuberay_config() -> dict[str, Any]:
    """What KubeRay's autoscaler reads, with the right to do so that the head's pod has."""
    if "RAY_CLUSTER_NAME" not in os.environ or not _NAMESPACE_FILE.exists():
        return {}
    from ray.autoscaler._private.kuberay.autoscaling_config import AutoscalingConfigProducer

    try:
        return dict(AutoscalingConfigProducer(os.environ["RAY_CLUSTER_NAME"], _NAMESPACE_FILE.read_text().strip())())
    except (OSError, KeyError) as error:  # autoscaling is off
        _log.info("Only the nodes that are up are counted, since the RayCluster cannot be read: %s", error)
        return {}


def _described(resources: Mapping[str, float], count: int) -> GpuNodes:
    types = [name.partition(":")[2] for name in resources if name.startswith("accelerator_type:")]
    return GpuNodes(types[0] if types else None, int(resources.get("GPU", 0)), count)
