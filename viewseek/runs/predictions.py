"""Predictions to score, from one of our runs or from anyone's file."""

from pathlib import Path

from viewseek.collaboration.grading import prediction_record
from viewseek.files.rows import read_rows
from viewseek.runs.store import is_uri
from viewseek.runs.stored import open_run
from viewseek.schemas.errors import InputError
from viewseek.schemas.queries import QuerySet
from viewseek.scoring.predictions import Prediction, pair_predictions


def read_predictions(location: str, queries: QuerySet) -> tuple[list[Prediction], bool]:
    """Also returns whether a chosen object's id can be taken for ScanNet's."""
    if not (is_uri(location) or Path(location).is_dir()):
        return pair_predictions(read_rows(Path(location)), location, queries), True
    run = open_run(location)
    if (own := run.manifest.identity.get("benchmark", "ring questions")) != queries.benchmark:
        raise InputError(f"{location} is a run on {own}, and {queries.path} is {queries.benchmark}")
    if not run.rows:
        raise InputError(f"{location}: has no finished episode")
    predictions = pair_predictions([prediction_record(row) for row in run.rows], location, queries)
    # Some files have no ids but their row numbers, which would also fit another file.
    asked = {row["item_id"]: row["question"] for row in run.rows}
    for query in (prediction.item.query for prediction in predictions):
        if query.text.strip() not in asked[query.item_id]:
            raise InputError(f"{location}: item {query.item_id} is another question in {queries.path}")
    return predictions, run.manifest.identity["boxes"] is None
