"""A renderer with a bounded cache of scenes. Use it from one thread only."""

import contextlib
from collections import OrderedDict
from collections.abc import Sequence

from viewseek.rendering.backend import Backend, LoadedMesh
from viewseek.rendering.egl_devices import choose_egl_device, list_egl_devices
from viewseek.rendering.opengl import OpenGlBackend
from viewseek.rendering.point_clouds import as_mesh
from viewseek.rendering.ray_casting import RayCastingBackend
from viewseek.schemas.cameras import Camera
from viewseek.schemas.scene import Geometry, View


def best_backend(assigned_gpu: str | None = None) -> Backend:
    """OpenGL on the assigned GPU, else on Mesa, else ray casting."""
    devices = list_egl_devices()
    for gpu in dict.fromkeys([assigned_gpu, None]):
        if device := choose_egl_device(devices, gpu):
            with contextlib.suppress(Exception):  # all that moderngl raises for a driver that does not work
                return OpenGlBackend(device.index)
    return RayCastingBackend()


class Renderer:
    def __init__(self, backend: Backend, cache_bytes: int = 256 << 20) -> None:
        self.device = backend.device
        self.scenes_loaded = 0
        self._backend, self._cache_bytes = backend, cache_bytes
        self._scenes: OrderedDict[str, tuple[LoadedMesh, int]] = OrderedDict()

    def has(self, name: str) -> bool:
        return name in self._scenes

    def add(self, geometry: Geometry) -> str:
        """Return the name to render it by. A scene larger than the cache is held alone."""
        if not self.has(geometry.name):
            mesh = as_mesh(geometry)
            while self._scenes and mesh.size_bytes + sum(size for _, size in self._scenes.values()) > self._cache_bytes:
                _, (oldest, _) = self._scenes.popitem(last=False)
                oldest.release()
            self._scenes[geometry.name] = (self._backend.load(mesh), mesh.size_bytes)
            self.scenes_loaded += 1
        return geometry.name

    def render(self, name: str, cameras: Sequence[Camera]) -> list[View]:
        self._scenes.move_to_end(name)
        return [self._scenes[name][0].render(camera) for camera in cameras]
