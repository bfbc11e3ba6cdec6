"""Prepared frames as one video."""

import io
from collections.abc import Sequence

import av
from PIL import Image, ImageOps

from viewseek.images.decode import content_digest
from viewseek.schemas.chat import EncodedImage


def encode_video(frames: Sequence[EncodedImage]) -> EncodedImage:
    """H.264, a second for each frame, at the size of the first."""
    images = [Image.open(io.BytesIO(frame.data)) for frame in frames]
    size = (images[0].width + images[0].width % 2, images[0].height + images[0].height % 2)
    with av.open(buffer := io.BytesIO(), "w", format="mp4") as container:
        # Two frames a second, since Qwen's models sample at that rate and fuse each pair into one.
        stream = container.add_stream("libx264", rate=2, options={"crf": "18", "threads": "1", "preset": "veryfast"})
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        for image in (ImageOps.pad(image, size) for image in images):
            for _ in range(2):
                container.mux(stream.encode(av.VideoFrame.from_image(image)))  # type: ignore[no-untyped-call]
        container.mux(stream.encode())
    return EncodedImage(content_digest(data := buffer.getvalue()), "video/mp4", data)
