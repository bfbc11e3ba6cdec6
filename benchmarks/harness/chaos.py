"""5,000 episodes on a tiny served model, with workers, replicas, a node and the job killed, against a calm run."""

import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.chaos import GPU_NODE, results, shaken_run, write_adapter
from tests.support.cluster import LocalCluster
from tests.support.commands import Command
from tests.support.ring_data import walks, write_benchmark

EPISODES = 5000

with tempfile.TemporaryDirectory() as folder, LocalCluster(cpus=2) as cluster:
    scratch, seed = Path(folder), int(sys.argv[1]) if sys.argv[1:] else 0
    (head := scratch / "head").mkdir()
    (head / "engine.yaml").write_text(
        "engine: {device: cpu, accelerator: GeForce-RTX-3090, max_batch: 8}\nmax_turns: 3"
    )
    flags = [write_benchmark(head / "data", walks(EPISODES, scenes=500)), "--model", write_adapter(head), "--constrain"]
    flags += ["--config", head / "engine.yaml", "--concurrency", 24]
    cluster.add_node(GPU_NODE, hidden=[head])
    started = time.monotonic()
    assert Command("eval", *flags, "--out", scratch / "calm", env=cluster.environment).process.wait() == 0
    calm, calm_s = results(scratch / "calm"), time.monotonic() - started
    blows = ["EpisodeWorker"] * 5 + ["ServeReplica"] * 2 + ["node", "job"]
    random.Random(seed).shuffle(blows)
    shaken_run(cluster, flags, scratch / "shaken", [head], blows, len(calm[1]), seed)
    print(
        f"killed in turn: {', '.join(blows)}; calm {calm_s:.0f} s, shaken {time.monotonic() - started - calm_s:.0f} s"
    )
    print(f"{len(calm[0])} episodes, {len(calm[1])} turns; the same results: {results(scratch / 'shaken') == calm}")
