"""Scoring text: SQA3D's and ScanQA's answers, and 3D-LLM's replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from viewseek.files.values import structured
from viewseek.schemas.errors import InputError
from viewseek.schemas.queries import QuerySet
from viewseek.scoring.captions import caption_scores
from viewseek.scoring.cleaning import clean_answer
from viewseek.scoring.predictions import Prediction
from viewseek.scoring.result import Scores, averaged

_ANSWER_FIELDS = ("prediction", "pred", "text", "answer_top10", "response_pred", "pred_response", "answer")


@dataclass(frozen=True)
class AnswerProtocol:
    cleans_prediction: bool = True
    cleans_references: bool = True
    uses_ptb: bool = True
    has_em_r: bool = True
    stops_at_first_match: bool = False  # so an earlier partial match hides a later exact one
    credits_empty: bool = True  # the empty text is part of every reference

    def matches(self, prediction: str, references: Sequence[str]) -> dict[str, bool]:
        """On text that is already cleaned as this protocol wants."""
        squeezed = "".join(prediction.split())
        partial = [text for text in references if squeezed in (own := "".join(text.split())) or own in squeezed]
        if not prediction and not self.credits_empty:
            partial = []
        is_exact = prediction in (partial[:1] if self.stops_at_first_match else references)
        return {"em": is_exact} | ({"em_r": bool(partial)} if self.has_em_r else {})


ANSWER_PROTOCOLS = {
    "llava3d": AnswerProtocol(),
    "official": AnswerProtocol(cleans_prediction=False, cleans_references=False, has_em_r=False),
    "leo": AnswerProtocol(uses_ptb=False, stops_at_first_match=True),
    "chat-scene": AnswerProtocol(cleans_references=False, credits_empty=False),
}
CONVERSATION_PROTOCOLS = ("official", "ptb")


def score_answers(queries: QuerySet, predictions: Sequence[Prediction], protocol_name: str) -> Scores:
    protocol = ANSWER_PROTOCOLS[protocol_name]
    if queries.benchmark == "sqa3d" and protocol_name == "official":
        protocol = AnswerProtocol(has_em_r=False)  # the cleaning is SQA3D's own; EM-R came later
    written, references = _texts(predictions), _references(queries, predictions)
    texts = [clean_answer(text or "") if protocol.cleans_prediction else text or "" for text in written]
    if protocol.cleans_references:
        references = [[clean_answer(text) for text in own] for own in references]
    hits = [protocol.matches(text, own) for text, own in zip(texts, references, strict=True)]
    # No answer at all is wrong under every protocol, whatever an empty one earns.
    hits = [dict.fromkeys(own, False) if text is None else own for text, own in zip(written, hits, strict=True)]
    scores = averaged(hits, [prediction.item.splits for prediction in predictions])
    if unearned := sum(own.get("em_r", False) and not text.strip() for text, own in zip(texts, hits, strict=True)):
        scores.notes.append(f"{unearned} answers are empty once cleaned, and this protocol gives them EM-R")
    if queries.benchmark == "scanqa":
        scenes = [prediction.item.query.scene_id for prediction in predictions]
        captions = caption_scores(texts, references, scenes, uses_ptb=protocol.uses_ptb)
        scores.ci95 = captions.ci95
        scores.overall |= captions.overall
        scores.notes += captions.notes
    return scores


def score_conversations(queries: QuerySet, predictions: Sequence[Prediction], protocol_name: str) -> Scores:
    """LL3DA keys its scorer by scene and question, so of those that repeat, the last stands for all."""
    last_references = {(item.query.scene_id, item.query.text): item.references for item in queries.items}
    keys = [(prediction.item.query.scene_id, prediction.item.query.text) for prediction in predictions]
    _references(queries, predictions)
    texts = {key: text or "" for key, text in zip(keys, _texts(predictions), strict=True)}
    scores = caption_scores(
        list(texts.values()),
        [last_references[key] for key in texts],
        [scene for scene, _ in texts],
        uses_ptb=protocol_name == "ptb",
    )
    if repeats := len(predictions) - len(texts):
        scores.notes.append(
            f"{repeats} predictions repeat a scene's question; as in LL3DA, only the last of each counts"
        )
    return scores


def _texts(predictions: Sequence[Prediction]) -> list[str | None]:
    def top_answer(value: Any) -> str | None:
        value = next(iter(value), None) if isinstance(value, list) else value
        if value is not None and type(value) not in (str, int):
            raise ValueError(f"{value!r:.40} is not text")
        return None if value is None else str(value)

    def read(prediction: Prediction) -> str | None:
        is_ranking = next(filter(prediction.has, _ANSWER_FIELDS), None) == "answer_top10"  # others' brackets are text
        return prediction.read(_ANSWER_FIELDS, lambda value: top_answer(structured(value) if is_ranking else value))

    return list(map(read, predictions))


def _references(queries: QuerySet, predictions: Sequence[Prediction]) -> list[list[str]]:
    for prediction in predictions:
        if not prediction.item.references:
            raise InputError(
                f"{queries.path}: question {prediction.item.query.item_id} has no answers to score against"
            )
    return [list(prediction.item.references) for prediction in predictions]
