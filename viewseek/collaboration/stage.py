"""A loaded scene, which turns planned cameras into marked images."""

import asyncio
import itertools
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np
from cachetools import LRUCache
from PIL import Image

from viewseek.collaboration.arms import Method
from viewseek.collaboration.free_space import FreeSpace
from viewseek.collaboration.map_picture import MapPicture
from viewseek.collaboration.matching import FrameIndex
from viewseek.collaboration.viewpoints import standpoint_of, world_from_placement
from viewseek.images.prepare import encode_image, resize_image
from viewseek.rendering.birds_eye import birds_eye_camera
from viewseek.scenes.frame_images import read_colour, sensor_depth_from
from viewseek.scenes.marks import draw_marks, place_marks, visible_masks
from viewseek.schemas.cameras import Array, Camera, Intrinsics
from viewseek.schemas.chat import EncodedImage
from viewseek.schemas.collaboration import Placement, Shot
from viewseek.schemas.scene import Frame, Geometry, Scene, StoredImage, View
from viewseek.schemas.settings import AgentSettings, ImagePreparation

Value = TypeVar("Value")
_FRAMES_TRIED = 3  # for one viewpoint, before it is rendered
_MASK_PX = 320
_Fetch = Callable[[StoredImage], Awaitable[bytes]]


class Rendering(Protocol):
    async def render(self, geometry: Geometry, cameras: Sequence[Camera]) -> list[View]: ...


class Stage:
    def __init__(self, scene: Scene, renderer: Rendering, fetch: _Fetch | None = None) -> None:
        """`fetch` reads the frames of a scan that is not on this machine."""
        self._fetch = fetch
        self.scene, self.space = scene, FreeSpace(scene)
        self._objects = {thing.id: thing for thing in scene.objects}
        self._renderer, self._index = renderer, FrameIndex(scene.trajectory.frames)
        self._maps: LRUCache[object, asyncio.Future[MapPicture]] = LRUCache(2)
        self._marked_maps: LRUCache[object, asyncio.Future[EncodedImage]] = LRUCache(64)
        self._frame_views: LRUCache[object, asyncio.Future[tuple[View, Array | None]]] = LRUCache(32)

    async def map_picture(self, longer_side_px: int) -> MapPicture:
        async def draw() -> MapPicture:
            view = await self._render(birds_eye_camera(self.scene.geometry, longer_side_px))
            return await asyncio.to_thread(MapPicture, view, self.scene.objects)

        return await once(self._maps, longer_side_px, draw)

    async def marked_map(self, ids: Sequence[int], longer_side_px: int, preparation: ImagePreparation) -> EncodedImage:
        picture = await self.map_picture(longer_side_px)
        return await once(
            self._marked_maps,
            (tuple(ids), longer_side_px, preparation),
            lambda: asyncio.to_thread(lambda: encode_image(picture.marked(ids), preparation)),
        )

    async def shoot(
        self, placement: Placement, ids: Sequence[int], method: Method, agents: AgentSettings, images: ImagePreparation
    ) -> tuple[Shot, EncodedImage]:
        frame, distance = await self._match(placement, method, agents) or (None, None)
        image, marked_ids = await self.marked_view(placement, frame, ids, agents, images)
        standpoint = placement.standpoint if frame is None else standpoint_of(frame.camera.world_from_camera)
        number = None if frame is None else frame.number
        return Shot(placement, standpoint, number, distance, marked_ids, image.name), image

    async def marked_view(
        self,
        placement: Placement,
        frame: Frame | None,
        ids: Sequence[int],
        agents: AgentSettings,
        images: ImagePreparation,
    ) -> tuple[EncodedImage, tuple[int, ...]]:
        """The frame, or with none a rendering, and the ids that could be marked on it."""
        if frame is None:
            lens = Intrinsics.from_field_of_view(agents.render_px, agents.render_px, agents.field_of_view_deg)
            view, sensor_depth_m = await self._render(Camera(lens, world_from_placement(placement))), None
        else:
            view, sensor_depth_m = await self._view_from(frame)
            frame = replace(frame, colour=await self._at_hand(frame.colour))

        def mark() -> tuple[EncodedImage, tuple[int, ...]]:
            small, colour = view, view.colour
            if frame is None:
                small = view.thinned(math.ceil(agents.render_px / _MASK_PX))
            else:
                colour = np.asarray(resize_image(Image.fromarray(read_colour(frame)), images))
            masks = visible_masks(small, [self._objects[own] for own in ids], sensor_depth_m)
            marks = place_marks(masks, (colour.shape[1], colour.shape[0]))
            return encode_image(draw_marks(colour, marks), images), tuple(sorted(own.object_id for own in marks))

        return await asyncio.to_thread(mark)

    async def _match(self, placement: Placement, method: Method, agents: AgentSettings) -> tuple[Frame, float] | None:
        if method.images == "rendered":
            return None
        pose = world_from_placement(placement)
        threshold = math.inf if method.images == "real" else agents.match_threshold
        aimed = [self._objects[own] for own in placement.aimed_ids if agents.must_show_aim]
        for frame, distance in itertools.islice(self._index.nearest(pose, agents, threshold, aimed), _FRAMES_TRIED):
            view, sensor_depth_m = await self._view_from(frame)
            if len(visible_masks(view, aimed, sensor_depth_m)) == len(aimed):
                return frame, distance
        return next(self._index.nearest(pose, agents, threshold, ())) if method.images == "real" else None

    async def _view_from(self, frame: Frame) -> tuple[View, Array | None]:
        """The mesh as the frame's camera sees it, and the depth that its sensor measured."""

        async def render() -> tuple[View, Array | None]:
            lens = frame.camera.intrinsics
            scale = min(1.0, _MASK_PX / max(lens.width, lens.height))
            camera = frame.camera.resized(max(1, round(lens.width * scale)), max(1, round(lens.height * scale)))
            measured = replace(frame, depth=frame.depth and await self._at_hand(frame.depth))
            return await self._render(camera), await asyncio.to_thread(sensor_depth_from, measured, camera)

        return await once(self._frame_views, frame.number, render)

    async def _at_hand(self, image: StoredImage) -> StoredImage:
        return replace(image, content=await self._fetch(image)) if self._fetch else image

    async def _render(self, camera: Camera) -> View:
        [view] = await self._renderer.render(self.scene.geometry, [camera])
        return view


async def once(
    cache: LRUCache[object, asyncio.Future[Value]], key: object, make: Callable[[], Awaitable[Value]]
) -> Value:
    """Episodes that want the same thing share one attempt. A failure is not kept."""
    if key not in cache:
        cache[key] = asyncio.ensure_future(make())
    try:
        return await asyncio.shield(cache[key])
    except Exception:
        cache.pop(key, None)
        raise
