from dataclasses import replace

import numpy as np
import pytest

from tests.support.toy_scenes import POSES, as_geometry, toy_room
from viewseek.generation.shapes import box
from viewseek.rendering import renderer as renderer_module
from viewseek.rendering.birds_eye import birds_eye_camera
from viewseek.rendering.egl_devices import EglDevice, choose_egl_device, list_egl_devices
from viewseek.rendering.ray_casting import RayCastingBackend
from viewseek.rendering.renderer import Renderer, best_backend
from viewseek.rendering.system_libraries import missing_library_message
from viewseek.schemas.cameras import Camera, Intrinsics, look_at

LENS = Intrinsics(320, 240, 200.0, 220.0, 150.0, 110.0)


@pytest.fixture(scope="module")
def opengl():
    if not list_egl_devices():
        pytest.skip("no EGL")
    renderer = Renderer(best_backend())
    assert renderer.device.startswith("OpenGL on ")
    return renderer


@pytest.fixture(scope="module")
def ray_casting():
    return Renderer(RayCastingBackend())


@pytest.fixture(params=["opengl", "ray_casting"])
def either(request):
    return request.getfixturevalue(request.param)


def render(renderer, geometry, camera):
    return renderer.render(renderer.add(geometry), [camera])[0]


def test_a_known_point_lands_on_the_pixel_computed_by_hand(either):
    # Looking along +x from 1 m up, (2, -0.5, 1.2) is 0.5 m right and 0.2 m up: 150 + 200 / 4, 110 - 220 / 10.
    speck = as_geometry([box((2.002, -0.5, 1.2), (0.004, 0.008, 0.008), (10, 200, 30))])
    view = render(either, speck, Camera(LENS, look_at((0, 0, 1), (1, 0, 1))))
    assert np.argwhere(view.instance_ids == 0).tolist() == [[88, 200]]
    assert view.depth_m[88, 200] == pytest.approx(2, abs=1e-4) and view.colour[88, 200].tolist() == [10, 200, 30]
    assert (view.depth_m[0, 0], view.instance_ids[0, 0], view.colour[0, 0].tolist()) == (0, -1, [255] * 3)


@pytest.mark.parametrize("camera", [*(Camera(LENS, pose) for pose in POSES[:3]), birds_eye_camera(toy_room(), 301)])
def test_opengl_and_ray_casting_agree(opengl, ray_casting, camera):
    drawn, cast = render(opengl, toy_room(), camera), render(ray_casting, toy_room(), camera)
    assert (drawn.instance_ids == cast.instance_ids).mean() > 0.999
    assert (np.abs(drawn.depth_m - cast.depth_m) < 1e-3).mean() > 0.999
    assert (np.abs(drawn.colour.astype(int) - cast.colour) <= 1).mean() > 0.999


def test_the_birds_eye_view_cuts_the_ceiling_and_maps_pixels_to_the_floor(either):
    view = render(either, toy_room(), birds_eye_camera(toy_room(), 420))
    assert set(np.unique(view.instance_ids)) == {-1, 0, 1, 2}
    row, column = np.argwhere(view.instance_ids == 2).mean(axis=0)
    assert (column, row) == pytest.approx((209.5 - 40, 209.5 - 50), abs=0.6)
    assert view.floor_from_pixel @ (column, row, 1) == pytest.approx((-0.4, 0.5), abs=0.01)
    assert view.depth_m[int(row), int(column)] == pytest.approx(2.5 - 0.3 - 0.8, abs=1e-4)


def test_a_point_cloud_is_drawn_without_gaps(either):
    grid = np.stack(np.meshgrid([2], np.arange(-50, 51) / 50, np.arange(101) / 50), axis=-1).reshape(-1, 3)
    cloud = replace(
        toy_room(),
        vertices=grid.astype(np.float32),
        colours=np.full(grid.shape, 90, np.uint8),
        instance_ids=np.full(len(grid), 7, np.int32),
        triangles=np.zeros((0, 3), np.int32),
    )
    view, middle = render(either, cloud, Camera(LENS, look_at((0, 0, 1), (1, 0, 1)))), np.s_[30:190, 70:230]
    assert (view.instance_ids[middle] == 7).all() and np.abs(view.depth_m[middle] - 2).max() < 0.03


def test_the_cache_drops_the_scene_used_longest_ago():
    scenes = [as_geometry([box((x, 0, 0), (1, 1, 1), (9, 9, 9))]) for x in range(3)]
    renderer = Renderer(RayCastingBackend(), cache_bytes=2 * scenes[0].size_bytes)
    for index in (0, 1, 0, 2):
        render(renderer, scenes[index], Camera(LENS, POSES[0]))
    assert ([renderer.has(scene.name) for scene in scenes], renderer.scenes_loaded) == ([True, False, True], 3)


def test_without_egl_it_casts_rays(monkeypatch):
    monkeypatch.setattr(renderer_module, "list_egl_devices", list)
    assert "ray casting" in best_backend(assigned_gpu="0").device


def test_only_the_assigned_gpu_is_used():
    first, second, mesa = EglDevice(0, False, 1), EglDevice(1, False, 0), EglDevice(2, True, None)
    assert choose_egl_device([first, second, mesa], "0") == second
    assert choose_egl_device([replace(first, cuda_index=None), second, mesa], "3") == second
    assert choose_egl_device([first, second, mesa], None) == mesa
    assert choose_egl_device([first, second], None) is None


def test_a_missing_library_names_its_package():
    assert "apt-get install libgl1" in missing_library_message("libGL.so.1: cannot open shared object file")
