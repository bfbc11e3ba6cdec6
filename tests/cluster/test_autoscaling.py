"""Submitted jobs on Ray's autoscaler, with nodes that are labelled H100 and RTX 3090 and compute on CPUs."""

import json
import shutil
import signal

import pytest
import requests

from tests.support.cluster import LocalCluster, free_port
from tests.support.commands import ROOT, Command, metrics, wait_until
from tests.support.endpoint import error
from tests.support.ring_data import walks, write_benchmark
from tests.support.tiny_models import write_tiny_model

KEY = "sk-only-the-head-has-this"
SMALL, LARGE = "GeForce-RTX-3090", "H100"
POOLS = {kind.lower(): ({"CPU": 2, "GPU": 1, f"accelerator_type:{kind}": 1}, 2) for kind in (SMALL, LARGE)}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_model("llava", tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def cluster(tiny, tmp_path_factory):
    config = tmp_path_factory.mktemp("cluster") / "defaults.yaml"
    config.write_text(f"model: {tiny}\nconstrain: true\nengine: {{device: cpu, accelerator: {LARGE}, max_replicas: 1}}")
    variables = {"VIEWSEEK_CONFIG": str(config), "VISION_KEY": "a-key-for-the-tests"}
    with LocalCluster(cpus=2, pools=POOLS, variables=variables, cwd=ROOT) as running:
        yield running


def listed(cluster, kind):
    found = cluster.get(f"/api/v0/{kind}?limit=1000&detail=true").json()["data"]["result"]["result"]
    return [own for own in found if own["state"] == "ALIVE"]


def gpu_kinds(cluster):
    return {
        node["node_id"]: node["labels"]["ray.io/accelerator-type"]
        for node in listed(cluster, "nodes")
        if not node["is_head_node"]
    }


def placed(cluster):
    """The kind of node that each replica and worker is on."""
    kinds = gpu_kinds(cluster)
    return {
        (actor["class_name"].rpartition(":")[2], kinds.get(actor["node_id"])) for actor in listed(cluster, "actors")
    }


def test_the_owner_s_command_grows_the_cluster_from_nothing_and_shrinks_it(cluster):
    assert not gpu_kinds(cluster)
    job = cluster.submit("--", "python", "jobs/eval_active.py")
    wait_until(lambda: ("model", LARGE) in placed(cluster) or job.process.poll() is not None, 240)
    assert list(gpu_kinds(cluster).values()) == [LARGE]
    log = job.finish().stdout
    assert "40/40 episodes" in log and f"Results go to {cluster.home}/viewseek-runs/" in log
    assert [metrics(run)["complete"] for run in cluster.home.glob("viewseek-runs/sample_*")] == [True, True]
    wait_until(lambda: not gpu_kinds(cluster))


def test_a_killed_job_frees_its_node_while_a_service_and_a_resubmitted_job_go_on(cluster, tiny, endpoint, tmp_path):
    port, args = (
        free_port(),
        {"models": {"tiny": {"source": str(tiny), "device": "cpu", "accelerator": SMALL, "max_replicas": 1}}},
    )
    application = {"name": "shared", "import_path": "viewseek.serving.gateway.application:build"}
    application["args"] = args | {"teams": {"vision": {"key_env": "VISION_KEY"}}}
    (tmp_path / "serve.yaml").write_text(
        json.dumps(
            {
                "http_options": {"host": "127.0.0.1", "port": port},
                "proxy_location": "HeadOnly",
                "applications": [application],
            }
        )
    )
    Command(
        "deploy",
        tmp_path / "serve.yaml",
        "-a",
        cluster.dashboard,
        program=("-c", "from ray.serve.scripts import cli; cli()"),
        env=cluster.environment,
    ).finish()
    doomed = cluster.submit(
        "--", "python", "jobs/eval_active.py", "--repeats", 50, "--concurrency", 1, "--arm", "active", "--out", "doomed"
    )

    checkout = tmp_path / "checkout"
    for name in ("actors", "jobs", "schemas", "serving", "viewseek"):
        shutil.copytree(ROOT / name, checkout / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    write_benchmark(checkout / "data", walks(40))
    (checkout / "none.yaml").touch()
    (cluster.home / ".config/viewseek").mkdir(parents=True)
    (cluster.home / ".config/viewseek/keys.env").write_text(f"OPENAI_API_KEY={KEY}\n")
    command = (
        "--working-dir",
        checkout,
        "--",
        "python",
        "jobs/eval_active.py",
        "data",
        "--config",
        "none.yaml",
        "--model",
        "m",
        "--base-url",
        endpoint.url,
        "--out",
        "mine",
    )
    endpoint.intercept = lambda call: error(402) if len(endpoint.answered) >= 30 else None
    assert "exit code 3" in cluster.submit(*command).finish(expected_exit=1).output()

    wait_until(lambda: {("model", LARGE), ("model", SMALL), ("renderer", SMALL)} <= placed(cluster), 240)
    assert {kind for name, kind in placed(cluster) if name == "EpisodeWorker"} <= {None}
    for driver in cluster.processes("--out doomed"):
        driver.send_signal(signal.SIGKILL)
    doomed.finish(expected_exit=1)

    endpoint.intercept = lambda call: None
    source = checkout / "actors/evaluation.py"
    source.write_text(source.read_text().replace("Resuming: ", "Resuming with edited code: "))
    assert "Resuming with edited code" in cluster.submit(*command).finish().stdout
    assert len(endpoint.answered) == 100 and metrics(cluster.home / "viewseek-runs/mine")["complete"]
    wait_until(lambda: set(gpu_kinds(cluster).values()) == {SMALL})

    url, request = (
        f"http://127.0.0.1:{port}/v1/chat/completions",
        {"model": "tiny", "messages": [{"role": "user", "content": "hi"}], "max_tokens": 2},
    )
    assert requests.post(url, json=request).status_code == 401
    assert requests.post(url, json=request, headers={"Authorization": "Bearer a-key-for-the-tests"}).json()["choices"]

    assert {call.key for call in endpoint.calls} == {f"Bearer {KEY}"}
    shown = [
        cluster.get(path).content
        for path in (
            "/api/jobs/",
            "/api/v0/actors?detail=true",
            "/api/v0/tasks?detail=true",
            "/api/v0/runtime_envs?detail=true",
        )
    ]
    written = [
        path.read_bytes()
        for folder in ("session_latest/logs", "viewseek-runs")
        for path in (cluster.home / folder).rglob("*")
        if path.is_file()
    ]
    assert len(written) > 20 and not any(KEY.encode() in content for content in shown + written)
