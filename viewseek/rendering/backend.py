"""What the two ways of rendering have in common. Both show vertex colours unlit, as scans carry their own light."""

from typing import Protocol

from viewseek.schemas.cameras import Camera
from viewseek.schemas.scene import Geometry, View

BACKGROUND_GREY = 255
FAR_M = 200.0


def near_m(camera: Camera) -> float:
    """An orthographic camera stands exactly on the plane that it cuts along."""
    return 0.0 if camera.intrinsics.is_orthographic else 0.05


class LoadedMesh(Protocol):
    def render(self, camera: Camera) -> View:
        """A triangle has the instance id of its last vertex."""
        ...

    def release(self) -> None: ...


class Backend(Protocol):
    device: str

    def load(self, mesh: Geometry) -> LoadedMesh: ...
