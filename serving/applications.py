"""Running an application on Ray Serve for as long as a job needs it."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from ray import serve
from ray.serve.schema import LoggingConfig

QUIET = LoggingConfig(log_level="WARNING", enable_access_log=False)


@contextlib.contextmanager
def running(application: Any, name: str) -> Iterator[Any]:
    """Yields its handle. It is called by handle alone, so Serve opens no HTTP port for it."""
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    serve.start(proxy_location="Disabled", logging_config=QUIET)
    try:
        yield serve.run(application, name=name, route_prefix=None)
    finally:
        serve.delete(name)
