"""What each kind of OpenAI-compatible endpoint expects."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    base_url: str
    key_variables: tuple[str, ...]
    cap_field: str
    max_images: int | None = None
    image_detail: str | None = None
    video_part: str | None = None  # the type of message part in which it takes a video


SELF_HOSTED = "compatible"
PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", ("OPENAI_API_KEY",), "max_completion_tokens", 500, "high"),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "max_tokens",
        3000,
        video_part="image_url",
    ),
    "anthropic": Provider("https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), "max_tokens", 100),
    SELF_HOSTED: Provider("", ("OPENAI_API_KEY",), "max_tokens", video_part="video_url"),
}
