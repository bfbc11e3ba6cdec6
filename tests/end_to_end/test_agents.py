"""The agents' actors and the renderer on real Ray, against the scripted endpoint."""

from tests.support import agents
from tests.support.commands import ROOT, Command, metrics, wait_until


def test_the_3d_sample_survives_its_agents_and_its_renderer(endpoint, tmp_path):
    endpoint.intercept, endpoint.delay_s = agents.reply, 0.3
    flags = ("--model", "m", "--base-url", endpoint.url, "--concurrency", 3, "--out", tmp_path / "run")
    command = Command(*flags, *agents.LOSSLESS, program=[ROOT / "jobs/eval_3d.py"], cwd=tmp_path)
    try:
        wait_until(lambda: sum(agents.step_of(call) == "perceive" for call in endpoint.calls) >= 2)
        for name in ("PlanningAgent", "PerceptionAgent", "ServeReplica"):
            [process] = [own for own in command.processes() if name in " ".join(own.cmdline())]
            process.kill()
        command.finish()
        assert command.processes() == []
    finally:
        command.kill_tree()
    results = [metrics(run) for run in (tmp_path / "run").iterdir()]
    assert len(results) == 7 and all(own["complete"] and own["accuracy"] in (1, None) for own in results)
    assert len(endpoint.answered) <= sum(own["model_calls"] for own in results) + 3
