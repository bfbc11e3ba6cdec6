"""The nodes that a cluster has or can add."""

from collections.abc import Mapping
from typing import Any

import ray
from ray._private.state import state

from viewseek.models.capacity import GpuNodes

_UNLIMITED = 10_000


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


def _pools() -> list[tuple[Mapping[str, float], int]]:
    config = state.get_cluster_config()  # the autoscaler's node types; Ray has no public call for them
    groups = config.node_group_configs if config else ()
    return [(pool.resources, pool.max_count if pool.max_count >= 0 else _UNLIMITED) for pool in groups]


def _described(resources: Mapping[str, float], count: int) -> GpuNodes:
    types = [name.partition(":")[2] for name in resources if name.startswith("accelerator_type:")]
    return GpuNodes(types[0] if types else None, int(resources.get("GPU", 0)), count)
