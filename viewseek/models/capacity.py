"""Whether a cluster can ever run a set of models. Ray would wait for the missing GPUs without end."""

from collections.abc import Sequence
from dataclasses import dataclass

from viewseek.models.weights import model_file, weights_bytes
from viewseek.schemas.errors import InputError
from viewseek.schemas.models import ServedModel

# By Ray's name for the type. Where a name covers cards of several sizes, the largest.
GPU_MEMORY_GIB = {
    "H200": 141,
    "H100": 94,
    "A100": 80,
    "A100-80G": 80,
    "A100-40G": 40,
    "L40S": 48,
    "V100": 32,
    "A10G": 24,
    "L4": 24,
    "GeForce-RTX-4090": 24,
    "GeForce-RTX-3090": 24,
    "T4": 16,
}
_USABLE_SHARE = 0.9
_BYTES_BY_DTYPE = {"float32": 4, "float16": 2, "bfloat16": 2}


@dataclass(frozen=True)
class GpuNodes:
    """Nodes that exist, or that the autoscaler may add."""

    accelerator: str | None
    gpus_each: int
    count: int


def refuse_what_cannot_run(models: Sequence[ServedModel], nodes: Sequence[GpuNodes]) -> None:
    for model in models:
        if not model.gpus_per_replica:
            continue
        kind = model.engine.accelerator
        suited = [group for group in nodes if kind in (None, group.accelerator)]
        supply = sum(group.gpus_each * group.count for group in suited)
        demand = _gpus_needed([other for other in models if kind in (None, other.engine.accelerator)])
        if demand > supply:
            offer = ", ".join(f"{group.count} x {group.gpus_each} {group.accelerator or 'GPU'}" for group in nodes)
            together = " with the other models" if demand > _gpus_needed([model]) else ""
            raise InputError(
                f"{model.name} needs {demand} {kind or 'GPU'}{together}, and this cluster can never supply that "
                f"(it has or can add: {offer or 'no GPU'})"
            )
        if all(group.accelerator in GPU_MEMORY_GIB for group in suited):
            _refuse_too_large(model, max((str(group.accelerator) for group in suited), key=GPU_MEMORY_GIB.__getitem__))


def spare_gpus(models: Sequence[ServedModel], nodes: Sequence[GpuNodes]) -> int:
    """Those left when every model has all the replicas that it may grow to."""
    most = sum(model.gpus_per_replica * (model.engine.max_replicas or 1) for model in models)
    return sum(group.gpus_each * group.count for group in nodes) - most


def _gpus_needed(models: Sequence[ServedModel]) -> int:
    return sum(model.gpus_per_replica * model.engine.min_replicas for model in models)


def _refuse_too_large(model: ServedModel, accelerator: str) -> None:
    stored_bytes, config = weights_bytes(model), model_file(model, "config.json")
    if stored_bytes is None or model.engine.vllm_args.keys() & {
        "quantization",
        "cpu_offload_gb",
        "pipeline_parallel_size",
    }:
        return
    stored_dtype = str(config.get("dtype") or config.get("torch_dtype"))
    growth = (
        1
        if "quantization_config" in config
        else _BYTES_BY_DTYPE[str(model.engine.dtype)] / _BYTES_BY_DTYPE.get(stored_dtype, 2)
    )
    needed_gib, gpus = stored_bytes * growth / 2**30, model.gpus_per_replica
    if needed_gib > _USABLE_SHARE * gpus * GPU_MEMORY_GIB[accelerator]:
        raise InputError(
            f"{model.name} cannot fit: its weights alone take {needed_gib:.0f} GiB, and {gpus} x {accelerator} "
            f"hold at most {gpus * GPU_MEMORY_GIB[accelerator]} GiB; raise tensor_parallel or use larger GPUs"
        )
