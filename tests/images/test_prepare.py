import io

import numpy as np
import pytest
from PIL import Image

from viewseek.images.decode import decode_rgb
from viewseek.images.prepare import prepare_image, target_size
from viewseek.schemas.settings import ImagePreparation


def encoded(image, file_format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("size", "expected"),
    [((1920, 1080), (1280, 720)), ((1080, 1920), (720, 1280)), ((2000, 2000), (960, 960)), ((640, 480), (640, 480))],
)
def test_a_frame_keeps_its_aspect_within_the_area_and_is_never_enlarged(size, expected):
    assert target_size(size, ImagePreparation()) == expected


def test_the_fast_resizer_is_close_to_pillows_which_is_exact():
    image = Image.fromarray(np.random.default_rng(0).integers(0, 255, (108, 192, 3), np.uint8)).resize((1920, 1080))
    reference = np.asarray(image.resize((1280, 720), Image.Resampling.LANCZOS), int)

    def worst_error(resizer):
        prepared = prepare_image(encoded(image, "BMP"), ImagePreparation(resizer=resizer, encoding="png"))
        return np.abs(np.asarray(decode_rgb(prepared.data), int) - reference).max()

    assert worst_error("pillow") == 0 and worst_error("fast") <= 2


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.new("L", (2, 2), 90), (90, 90, 90)),
        (Image.new("I;16", (2, 2), 0x8000), (128, 128, 128)),
        (Image.new("RGBA", (2, 2), (0, 0, 0, 0)), (255, 255, 255)),
    ],
)
def test_pixels_are_those_that_a_person_sees(image, expected):
    assert decode_rgb(encoded(image)).getpixel((0, 0)) == expected


def test_webp_and_a_palette_s_transparency():
    assert decode_rgb(encoded(Image.new("RGB", (2, 2), "red"), "WEBP", lossless=True)).getpixel((0, 0)) == (255, 0, 0)
    assert decode_rgb(encoded(Image.new("P", (2, 2)), transparency=0)).getpixel((0, 0)) == (255, 255, 255)


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert decode_rgb(encoded(Image.new("RGB", (40, 20)), "JPEG", exif=exif)).size == (20, 40)
