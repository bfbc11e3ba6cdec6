"""What the gateway's routes share."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from viewseek.schemas.cameras import Camera
from viewseek.schemas.chat import ChatModel, ChatRequest, EncodedImage, Reply
from viewseek.schemas.scene import Geometry, View
from viewseek.schemas.settings import ServiceSettings
from viewseek.serving.gateway.teams import Teams


class StreamingModel(ChatModel, Protocol):
    def stream(self, request: ChatRequest, images: Mapping[str, EncodedImage]) -> AsyncGenerator[str | Reply]: ...


class SceneRenderer(Protocol):
    async def render(self, geometry: Geometry, cameras: Sequence[Camera]) -> list[View]: ...


@dataclass
class Service:
    """The gateway listens before anything has loaded, so these fill in while it runs."""

    settings: ServiceSettings
    teams: Teams
    model_names: Sequence[str] = ()  # empty until the names are resolved
    ready_models: dict[str, StreamingModel] = field(default_factory=dict)
    renderer: SceneRenderer | None = None
    renderer_device: str | None = None

    @property
    def is_ready(self) -> bool:
        has_renderer = self.settings.renderer is None or self.renderer is not None
        return has_renderer and bool(self.model_names) and len(self.ready_models) == len(self.model_names)
