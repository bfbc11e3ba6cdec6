"""The files in cluster/ against Ray's own schemas, and where models go on such clusters."""

import pytest
import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.serve.schema import ServeDeploySchema

from tests.support.commands import ROOT
from viewseek.models.capacity import GPU_MEMORY_GIB
from viewseek.schemas.settings import ServiceSettings


def read(name):
    return yaml.safe_load((ROOT / "cluster" / name).read_text())


def assert_scales_from_zero(config):
    pools = dict(config["available_node_types"])
    assert not pools.pop(config["head_node_type"])["resources"].get("GPU")
    assert all(pool["min_workers"] == 0 < pool["max_workers"] for pool in pools.values())
    sizes = set()
    for pool in (pool for pool in pools.values() if pool["resources"].get("GPU")):
        kind = pool["labels"]["ray.io/accelerator-type"]
        assert pool["resources"][f"accelerator_type:{kind}"] == 1
        sizes.add(GPU_MEMORY_GIB[kind])
    assert sizes == {24, GPU_MEMORY_GIB["H100"]}


@pytest.mark.parametrize("name", ["aws.yaml", "gcp.yaml", "lab.yaml"])
def test_launcher_files(name):
    validate_config(config := prepare_config(read(name)))
    if name != "lab.yaml":
        assert_scales_from_zero(config)


@pytest.mark.parametrize(("name", "key"), [("job", "rayClusterSpec"), ("service", "rayClusterConfig")])
def test_kuberay_files(name, key):
    """Ray ships no schema for these resources, but its autoscaler validates what it derives from them."""
    resource = read(f"kuberay/{name}.yaml")
    cluster = {"metadata": {"name": "viewseek", "namespace": "default"}, "spec": resource["spec"][key]}
    assert_scales_from_zero(_derive_autoscaling_config_from_ray_cr(cluster))
    assert f'name = "ray"\nversion = "{cluster["spec"]["rayVersion"]}"' in (ROOT / "uv.lock").read_text()
    if name == "service":
        [application] = ServeDeploySchema(**yaml.safe_load(resource["spec"]["serveConfigV2"])).applications
        assert len(ServiceSettings(**application.args).models) == 2
