"""Small chat requests, as our records and as OpenAI's parts."""

import base64
import io

import numpy as np
from PIL import Image

from viewseek.images.decode import content_digest
from viewseek.schemas.chat import ChatRequest, EncodedImage, ImageRef, Message
from viewseek.schemas.settings import Sampling

SAMPLING = Sampling(temperature=0, max_tokens=10)


def noise_image(seed, size):
    buffer = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (4, 4, 3), np.uint8)).resize(size).save(buffer, "PNG")
    return EncodedImage(content_digest(buffer.getvalue()), "image/png", buffer.getvalue())


PICTURES = [noise_image(0, (112, 84)), noise_image(1, (112, 84)), noise_image(2, (60, 120))]
IMAGES = {image.name: image for image in PICTURES}


def history(*pictures, text="Which way?", sampling=SAMPLING):
    messages = [Message("system", ("Look around.",))]
    for picture in pictures:
        messages += [Message("user", (ImageRef(PICTURES[picture].name), text)), Message("assistant", ("X",))]
    return ChatRequest(tuple(messages[:-1]), sampling)


def png(red):
    Image.new("RGB", (8, 8), (red, 0, 0)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def text(words):
    return {"type": "text", "text": words}


def image(source, **extra):
    url = source if isinstance(source, str) else f"data:image/png;base64,{base64.b64encode(source).decode()}"
    return {"type": "image_url", "image_url": {"url": url}, **extra}
