import pytest
from moto.server import ThreadedMotoServer
from pyarrow import fs

from tests.support.cluster import free_port


@pytest.fixture
def s3(monkeypatch):
    """A bucket on a local S3 server. Returns its filesystem, and a function from a name in it to an address."""
    variables = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": "a-secret-for-the-tests"}
    for name, value in (variables | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    query = f"scheme=http&region=us-east-1&endpoint_override=127.0.0.1:{port}"
    filesystem, _ = fs.FileSystem.from_uri(f"s3://bucket?{query}&allow_bucket_creation=true")
    filesystem.create_dir("bucket")
    yield filesystem, lambda name: f"s3://bucket/{name}?{query}"
    server.stop()
