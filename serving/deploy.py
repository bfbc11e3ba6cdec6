"""Starting a job's models on Ray Serve."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from ray import serve
from ray.serve.handle import DeploymentHandle
from ray.serve.schema import LoggingConfig

from viewseek.schemas.errors import InputError
from viewseek.schemas.models import ServedModel
from viewseek.serving.model_replica import ModelReplica

_QUIET = LoggingConfig(log_level="WARNING", enable_access_log=False)


@contextlib.contextmanager
def deployed_model(spec: ServedModel, app_name: str) -> Iterator[DeploymentHandle[ModelReplica]]:
    """Waits until the model has loaded. It is called by handle, so Serve opens no HTTP port for it."""
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    serve.start(proxy_location="Disabled", logging_config=_QUIET)
    deployment: Any = serve.deployment(
        ray_actor_options={"num_cpus": 0, "num_gpus": 1 if spec.engine.device == "cuda" else 0},
        max_ongoing_requests=64,
        graceful_shutdown_timeout_s=1,
        graceful_shutdown_wait_loop_s=0.1,
        logging_config=_QUIET,
    )(ModelReplica)
    try:
        handle = serve.run(deployment.bind(spec), name=app_name, route_prefix=None)
        if error := handle.load_error.remote().result():
            raise InputError(f"model '{spec.name}' cannot be loaded: {error}")
        yield handle
    finally:
        serve.delete(app_name)
