"""Putting models on Ray Serve. Models that can share replicas do."""

import contextlib
import hashlib
import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from viewseek.models.capacity import refuse_what_cannot_run
from viewseek.schemas.errors import InputError
from viewseek.schemas.models import ServedModel
from viewseek.serving.applications import find_application, running, wait_until_ready
from viewseek.serving.gpu_nodes import gpu_nodes
from viewseek.serving.transformers_replica import transformers_application

_log = logging.getLogger(__name__)


def replicas_key(model: ServedModel) -> str:
    """Equal for two models only if the same replicas give each its own replies."""
    adapters = [(adapter.name, adapter.weights_revision) for adapter in model.loaded_adapters]
    return hashlib.sha256(json.dumps([model.reply_identity, adapters], sort_keys=True).encode()).hexdigest()[:12]


def service_prefix(model: ServedModel) -> str:
    return f"viewseek-service-{replicas_key(model)}-"


def model_applications(models_by_name: Mapping[str, ServedModel]) -> dict[str, Any]:
    refuse_what_cannot_run(list(models_by_name.values()), gpu_nodes())
    for model in models_by_name.values():
        _log.info(
            "Loading %s with %s on %s (downloaded on first use)", model.source, model.engine.kind, model.engine.device
        )
    return {name: _application(model) for name, model in models_by_name.items()}


@contextlib.contextmanager
def models_for_evaluation(
    models: Sequence[ServedModel], job_id: str, load_wait_s: float, *, is_cluster_shared: bool
) -> Iterator[list[Any]]:
    """Yields a handle for each. A service's replicas on the same cluster are used, and left running."""
    borrowed = [find_application(service_prefix(model)) if is_cluster_shared else None for model in models]
    names = [
        handle.app_name if handle else f"viewseek-job-{job_id}-{replicas_key(model)}"
        for model, handle in zip(models, borrowed, strict=True)
    ]
    own = {name: model for name, model, handle in zip(names, models, borrowed, strict=True) if not handle}
    for name, model in zip(names, models, strict=True):
        if name not in own:
            _log.info("Using the service that already runs %s", model.name)
    with running(model_applications(own), is_cluster_shared=is_cluster_shared) as started:
        wait_until_ready({name: model.name for name, model in zip(names, models, strict=True)}, load_wait_s)
        yield [handle or started[name] for name, handle in zip(names, borrowed, strict=True)]


def _application(model: ServedModel) -> Any:
    if model.engine.kind != "vllm":
        return transformers_application(model)
    # vLLM logs to standard output, which is for results, and ray.serve.llm resets its loggers' levels on import.
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
    logging.disable(logging.WARNING)
    try:
        from viewseek.serving.vllm_replica import vllm_application

        return vllm_application(model)
    except ValueError as error:
        raise InputError(f"{model.name}: vLLM refuses its settings: {' '.join(str(error).split())[:400]}") from error
    finally:
        logging.disable(logging.NOTSET)
