"""Naming the exact weights behind a Hugging Face id or a folder."""

import hashlib
from pathlib import Path

from viewseek.schemas.errors import InputError

_MODEL_FILE_SUFFIXES = {".safetensors", ".bin", ".json", ".jinja", ".model", ".py"}
_SAMPLES_PER_FILE, _SAMPLE_BYTES = 256, 1 << 16


def weights_revision(name: str, wanted_revision: str | None) -> str:
    """The hub's commit, or a digest of the folder. Downloads nothing but the model's config."""
    if Path(name).is_dir():
        return _folder_digest(Path(name))
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", revision=wanted_revision)).parent.name
    except errors.GatedRepoError as error:
        raise InputError(f"model '{name}' is gated: accept its terms on huggingface.co and set HF_TOKEN") from error
    except (OSError, ValueError, errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
        raise InputError(
            f"model '{name}' is neither a folder nor a Hugging Face model that can be fetched "
            f"({type(error).__name__}). Hosted models are named openai/…, gemini/… or anthropic/…, "
            "and your own server needs --base-url."
        ) from error


def _folder_digest(folder: Path) -> str:
    """Large files are sampled evenly: training changes weights throughout, and reading 100 GB takes minutes."""
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder}: not a model folder (it has no config.json)")
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.suffix in _MODEL_FILE_SUFFIXES):
        size = path.stat().st_size
        digest.update(f"{path.name} {size}".encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES_PER_FILE)):
                file.seek(offset)
                digest.update(file.read(_SAMPLE_BYTES))
    return f"sha256:{digest.hexdigest()}"
