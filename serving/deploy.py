"""Putting models on Ray Serve. Models that can share replicas do."""

import contextlib
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from viewseek.models.capacity import refuse_what_cannot_run, spare_gpus
from viewseek.models.models_file import served_names
from viewseek.models.resolve import ModelResolver
from viewseek.runs.identity import digest
from viewseek.schemas.errors import InputError
from viewseek.schemas.models import ServedModel
from viewseek.schemas.settings import EngineSettings, RendererSettings, ServiceSettings
from viewseek.schemas.work import Deployed, JobPlan
from viewseek.serving.applications import find_application, running, wait_until_ready
from viewseek.serving.head_files import start_head_files
from viewseek.serving.nodes import gpu_nodes
from viewseek.serving.transformers_replica import transformers_application

_log = logging.getLogger(__name__)
_SERVICE_IMAGES = 16


def replicas_key(model: ServedModel) -> str:
    """Equal for two models only if the same replicas give each its own replies."""
    adapters = [(adapter.name, adapter.weights_revision) for adapter in model.loaded_adapters]
    return digest([model.reply_identity, adapters])


def service_prefix(model: ServedModel) -> str:
    return f"viewseek-service-{replicas_key(model)}-"


def service_models(settings: ServiceSettings, names: Sequence[str]) -> list[ServedModel]:
    """`names`, or else all the models of the settings."""
    resolver = ModelResolver(lambda: bool(gpu_nodes()), settings.models, _SERVICE_IMAGES, gpu_nodes=gpu_nodes)
    return [
        resolver.served(name, EngineSettings())
        for name in dict.fromkeys(names or served_names(settings.models) or [""])
    ]


def model_applications(models_by_name: Mapping[str, ServedModel], *, may_fetch_folders: bool = False) -> dict[str, Any]:
    refuse_what_cannot_run(list(models_by_name.values()), gpu_nodes())
    for model in models_by_name.values():
        where = " ".join(filter(None, (model.engine.device, model.engine.accelerator)))
        _log.info("Loading %s with %s on %s (downloaded on first use)", model.source, model.engine.kind, where)
    has_folders = any(model.is_folder or model.loaded_adapters for model in models_by_name.values())
    head_files = start_head_files() if may_fetch_folders and has_folders else None
    return {name: _application(model, head_files) for name, model in models_by_name.items()}


def renderer_for(settings: RendererSettings, models: Sequence[ServedModel]) -> Any:
    from viewseek.serving.renderer import renderer_application

    nodes = gpu_nodes()
    spare = spare_gpus(models, nodes)
    if nodes and spare is None:
        _log.info("The models may take every GPU, so the renderer runs on CPUs")
    return renderer_application(settings, spare)


@contextlib.contextmanager
def deployed_for_job(job: JobPlan, job_id: str, *, is_cluster_shared: bool) -> Iterator[Deployed]:
    """A service's replicas on the same cluster are used, and left running."""
    served = {index: model for index, model in enumerate(job.models) if isinstance(model, ServedModel)}
    handles, names, own = {}, {}, {}
    for index, model in served.items():
        if is_cluster_shared and (handle := find_application(service_prefix(model))):
            _log.info("Using the service that already runs %s", model.name)
            names[index], handles[handle.app_name] = handle.app_name, handle
        else:
            names[index] = f"viewseek-job-{job_id}-{replicas_key(model)}"
            own[names[index]] = model
    applications = model_applications(own, may_fetch_folders=is_cluster_shared)
    labels = {names[index]: model.name for index, model in served.items()}
    renderer_name = f"viewseek-job-{job_id}-renderer"
    if job.has_agents:
        applications[renderer_name] = renderer_for(job.renderer, list(own.values()))
        labels[renderer_name] = "the renderer"
    with running(applications, is_cluster_shared=is_cluster_shared) as started:
        wait_until_ready(labels, job.calls.load_wait_s)
        handles |= started
        models = [handles[names[index]] if index in served else None for index in range(len(job.models))]
        yield Deployed(models, handles.get(renderer_name))


def _application(model: ServedModel, head_files: Any | None) -> Any:
    if model.engine.kind != "vllm":
        return transformers_application(model, head_files)
    # vLLM logs to standard output, which is for results, and ray.serve.llm resets its loggers' levels on import.
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
    logging.disable(logging.WARNING)
    try:
        from viewseek.serving.vllm_replica import vllm_application

        return vllm_application(model, head_files)
    except ValueError as error:
        raise InputError(f"{model.name}: vLLM refuses its settings: {' '.join(str(error).split())[:400]}") from error
    finally:
        logging.disable(logging.NOTSET)
