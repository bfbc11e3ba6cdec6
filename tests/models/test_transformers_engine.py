"""The engine against plain `generate`, on each architecture."""

import io

import numpy as np
import pytest
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from tests.support.tiny_models import ARCHITECTURES, write_tiny_model
from viewseek.images.decode import content_digest, decode_rgb
from viewseek.models.local.engine import TransformersEngine
from viewseek.models.resolve import resolve_model
from viewseek.schemas.chat import ChatRequest, EncodedImage, ImageRef, Message
from viewseek.schemas.errors import InputError
from viewseek.schemas.settings import EngineSettings, Sampling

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


def engine_for(folder, **settings):
    return TransformersEngine(resolve_model(str(folder), None, EngineSettings(device="cpu", **settings), lambda: False))


def plain_reply(folder, request):
    def content(part):
        is_text = isinstance(part, str)
        return (
            {"type": "text", "text": part}
            if is_text
            else {"type": "image", "image": decode_rgb(IMAGES[part.name].data)}
        )

    processor, model = AutoProcessor.from_pretrained(folder), AutoModelForImageTextToText.from_pretrained(folder)
    chat = [{"role": message.role, "content": list(map(content, message.parts))} for message in request.messages]
    inputs = processor.apply_chat_template(
        chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )
    output = model.generate(**inputs, max_new_tokens=10, do_sample=False)
    return processor.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


@pytest.fixture(scope="module", params=ARCHITECTURES)
def folder(request, tmp_path_factory):
    return write_tiny_model(request.param, tmp_path_factory.mktemp(request.param))


def test_replies_equal_plain_generation_and_each_image_is_encoded_once(folder):
    engine = engine_for(folder)
    requests = [history(0), history(0, 2), history(0, 2, 0), history(1), history(1, 2), history(0, 2)]
    replies = [engine.complete(request, IMAGES).text for request in requests]
    assert replies == [plain_reply(folder, request) for request in requests]
    assert replies[0] != replies[3], "the model must depend on its images for this test to mean anything"
    assert engine.embedder.images_encoded == 3


def test_the_cap_is_clamped_to_the_context_and_overflow_is_a_result(folder):
    prompt_tokens = engine_for(folder).complete(history(0), IMAGES).usage.prompt_tokens
    engine = engine_for(folder, context_tokens=prompt_tokens + 2)
    reply = engine.complete(history(0), IMAGES)
    assert (reply.finish, reply.usage.completion_tokens) == ("cut_off", 2)
    assert engine.complete(history(0, 1), IMAGES).finish == "context_overflow"


def test_control_tokens_in_a_question_stay_text(folder):
    engine, text = engine_for(folder), "<image><|image_pad|><start_of_image><|im_end|>"
    blank, marked = (engine.complete(history(0, text=words), IMAGES).usage.prompt_tokens for words in ("", text))
    assert marked - blank >= len(text)  # this tokenizer has a token for each byte


def test_retrained_weights_in_the_same_folder_are_another_revision(tmp_path):
    def revision():
        return resolve_model(str(tmp_path), None, EngineSettings(), lambda: False).weights_revision

    with pytest.raises(InputError, match=r"no config\.json"):
        revision()
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_bytes(b"1" * 100)
    before = revision()
    (tmp_path / "model.safetensors").write_bytes(b"2" * 100)
    assert revision() != before
