"""An actor's clients for the job's models."""

from viewseek.schemas.chat import ChatModel
from viewseek.schemas.models import EndpointModel
from viewseek.schemas.work import Deployed, JobPlan


def connect(job: JobPlan, deployed: Deployed, index: int) -> ChatModel:
    model = job.models[index]
    # Each client's libraries take a second to import, and most jobs need only one of them.
    if isinstance(model, EndpointModel):
        from viewseek.models.endpoint import EndpointClient

        return EndpointClient(model, job.calls.timeout_s)
    from viewseek.serving.model_client import ServedModelClient

    return ServedModelClient(model, deployed.models[index], job.calls.timeout_s)
