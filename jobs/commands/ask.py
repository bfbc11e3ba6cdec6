"""Ask the agents one question about one scan, and see the marked answer."""

import argparse
import asyncio
import json
from pathlib import Path
from typing import TYPE_CHECKING

from viewseek.jobs.commands import EXIT_COMPLETE
from viewseek.jobs.commands.flags import add_agent_arguments, add_model_arguments, settings_from
from viewseek.schemas.errors import InputError
from viewseek.schemas.queries import TASK_BY_BENCHMARK, Query, QueryItem, QuerySet, Task

if TYPE_CHECKING:
    from viewseek.results.run import Run

# A task's first benchmark, whose form of answer it takes.
_BENCHMARK_BY_TASK = {task: benchmark for benchmark, task in reversed(TASK_BY_BENCHMARK.items())}
_PICTURE = "answer.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scan", type=Path, metavar="SCAN", help="one scan's folder")
    add("text", metavar="TEXT", help="a question, or the description of an object")
    add("--task", choices=sorted(_BENCHMARK_BY_TASK), help="default: question if TEXT ends in '?', else grounding")
    add("--out", metavar="DIR", help=f"the run's folder, which gets {_PICTURE}")
    add_model_arguments(parser)
    add_agent_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from viewseek.actors.evaluation import evaluate
    from viewseek.runs.identity import digest
    from viewseek.scenes.scannet import find_scans

    scans, text = find_scans(options.scan.expanduser().absolute()), options.text.strip()
    if len(scans) != 1 or not text:
        raise InputError(f"{options.scan}: must hold one scan, and holds {len(scans)}" if text else "TEXT is empty")
    task: Task = options.task or ("question" if text.endswith("?") else "grounding")
    [scan] = scans
    query = Query(digest([task, text])[:8], scan.name, text)
    queries = QuerySet(scan / f"{scan.name}-{query.item_id}", _BENCHMARK_BY_TASK[task], (QueryItem(query),))
    settings = settings_from(options, ("scan", "text", "task")).model_copy(update={"scenes": str(scan)})
    evaluation = evaluate(settings, queries)
    evaluation.raise_unless_complete()
    for result in evaluation.runs:
        _show_answer(result, allow_pickle=settings.proposals.allow_pickle)
    return EXIT_COMPLETE


def _show_answer(run: "Run", *, allow_pickle: bool) -> None:
    import io

    from viewseek.collaboration.pictures import answer_sheet
    from viewseek.runs.staging import Restaging
    from viewseek.runs.store import Store
    from viewseek.schemas.collaboration import Standpoint, read_trace

    [row], restaging = run.rows, Restaging(run.manifest, allow_pickle=allow_pickle)
    stage, said = restaging.stage(row), row["prediction"]
    marked: int | Standpoint | None = None
    if said is None:
        said = f"no answer ({row['status'].replace('_', ' ')})"
    elif row["task"] == "grounding":
        marked = int(said)
        [label] = [thing.label for thing in stage.scene.objects if thing.id == marked]
        said = f"object {marked} ({label}), centre and size {[round(value, 2) for value in row['pred_bbox']]}"
    elif row["task"] == "situation":
        marked = Standpoint(**json.loads(said))
    print(said)
    if rounds := [own for own in read_trace(row["trace"]).rounds if own.shots]:
        sheet = asyncio.run(answer_sheet(stage, rounds[-1], marked, restaging.agents, restaging.images))
        sheet.save(picture := io.BytesIO(), "PNG")
        Store(run.location).write(_PICTURE, picture.getvalue())
        print(f"after {row['steps']} round(s); see {run.location}/{_PICTURE}")
