"""The agents' actors and the renderer on a private Ray, against the scripted endpoint."""

from tests.support import agents
from tests.support.commands import ROOT, metrics, viewseek


def test_with_no_data_the_3d_sample_runs(endpoint, tmp_path):
    endpoint.intercept = agents.reply
    flags = (
        "--model",
        "m",
        "--base-url",
        endpoint.url,
        "--out",
        tmp_path / "run",
        "--limit",
        1,
        "--set",
        "report_images=0",
    )
    command = viewseek(*flags, *agents.LOSSLESS, program=[ROOT / "jobs/eval_3d.py"], cwd=tmp_path)
    results = [metrics(run) for run in (tmp_path / "run").glob("*/")]
    assert len(results) == 7 and all(own["complete"] and own["accuracy"] in (1, None) for own in results)
    assert command.processes() == []
