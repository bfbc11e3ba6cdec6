"""Starting a job's models on Ray Serve."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ray import serve

from viewseek.schemas.errors import InputError
from viewseek.schemas.models import ServedModel
from viewseek.serving.applications import QUIET, running
from viewseek.serving.model_replica import ModelReplica


@contextlib.contextmanager
def deployed_model(spec: ServedModel, app_name: str) -> Iterator[Any]:
    """Waits until the model has loaded."""
    deployment: Any = serve.deployment(
        ray_actor_options={"num_cpus": 0, "num_gpus": 1 if spec.engine.device == "cuda" else 0},
        max_ongoing_requests=64,
        graceful_shutdown_timeout_s=1,
        graceful_shutdown_wait_loop_s=0.1,
        logging_config=QUIET,
    )(ModelReplica)
    with running(deployment.bind(spec), app_name) as handle:
        if error := handle.load_error.remote().result():
            raise InputError(f"model '{spec.name}' cannot be loaded: {error}")
        yield handle
