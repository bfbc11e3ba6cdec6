"""The GPUs that a cluster has or can add."""

from collections.abc import Mapping

import ray
from ray._private.state import state

from viewseek.models.capacity import GpuNodes

_UNLIMITED = 10_000


def gpu_nodes() -> list[GpuNodes]:
    live = [_described(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]
    config = state.get_cluster_config()  # the autoscaler's node types; Ray has no public call for them
    pools = [
        _described(pool.resources, pool.max_count if pool.max_count >= 0 else _UNLIMITED)
        for pool in (config.node_group_configs if config else ())
    ]
    counts: dict[tuple[str | None, int], int] = {}
    for groups in (live, pools):  # a live node of a pool is in both, so the larger total holds
        for kind in {(group.accelerator, group.gpus_each) for group in groups}:
            total = sum(group.count for group in groups if (group.accelerator, group.gpus_each) == kind)
            counts[kind] = max(counts.get(kind, 0), total)
    return [GpuNodes(accelerator, gpus, count) for (accelerator, gpus), count in counts.items() if gpus and count]


def _described(resources: Mapping[str, float], count: int) -> GpuNodes:
    types = [name.partition(":")[2] for name in resources if name.startswith("accelerator_type:")]
    return GpuNodes(types[0] if types else None, int(resources.get("GPU", 0)), count)
