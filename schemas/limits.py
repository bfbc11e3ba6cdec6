"""How large an input may be. Each limit is far above real use, and docs/limits.md lists them."""

MAX_TEXT_FILE_BYTES = 512 << 20  # annotations and predictions; also a Parquet file's content
MAX_YAML_BYTES, MAX_YAML_VALUES = 1 << 20, 100_000  # aliases can make a small file hold billions
MAX_NESTING = 32
MAX_IMAGE_BYTES, MAX_PIXELS = 256 << 20, 80_000_000
MAX_VIEWS = 1000
MAX_MESH_BYTES, MAX_MESH_ELEMENTS = 4 << 30, 100_000_000
MAX_RESPONSE_BYTES, MAX_REPLY_CHARACTERS = 256 << 20, 1_000_000
