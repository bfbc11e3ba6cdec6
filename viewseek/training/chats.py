"""Episodes as multi-turn chats, in the layout that TRL's supervised trainer reads."""

import itertools
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from viewseek.results.rescoring import built_in_arm, replayed, rules_of
from viewseek.results.run import Run
from viewseek.ring.arms import ARMS
from viewseek.ring.check import describe_problems
from viewseek.ring.evidence import read_with_evidence
from viewseek.ring.prompts import load_prompts
from viewseek.ring.reader import read_ring_data
from viewseek.ring.stepping import SteppedEpisode
from viewseek.ring.turns import Turn
from viewseek.ring.walks import move_between, shortest_walk
from viewseek.schemas.chat import Message, Reply
from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import RingItem, RingRules

_log = logging.getLogger(__name__)


def shortest_walks(data: Path, allowed_folders: Sequence[str]) -> str:
    """For each Active question with known evidence: the fewest moves that gather it, then the right answer."""
    files = read_with_evidence(data, allowed_folders)
    if problems := describe_problems(problem for file in files for problem in file.problems):
        raise InputError("\n".join(problems))
    items = [item for file in files for item in file.items if item.setting == "active"]
    rules, chats = RingRules(load_prompts(), max_turns=100), []
    for item in (item for item in items if item.needs):
        count, episode = len(item.question.frames), SteppedEpisode(ARMS["active"], item.question, rules)
        for pair in itertools.pairwise(shortest_walk(item.question.start_view or 1, count, item.needs)):
            episode.reply(Reply(move_between(*pair, count)))
        chats.append(_chat(item, episode.turn, item.answer))
    _log.info("%d of %d Active questions have known evidence", len(chats), len(items))
    return _as_lines(chats, data)


def good_episodes(runs: Iterable[Run]) -> str:
    """Those that were answered rightly by the model's own words, and not without the evidence where that is known."""
    runs = list(runs)
    return _as_lines([chat for run in runs for chat in _good_chats(run)], runs[0].location)


def _good_chats(run: Run) -> Iterator[dict[str, Any]]:
    if run.manifest.family != "ring" or not run.manifest.invocations:
        raise InputError(f"{run.location}: chats are made of viewseek's own ring runs")
    arm, latest = built_in_arm(run), run.manifest.invocations[-1]
    files = read_ring_data(data := Path(latest.data), latest.image_folders)
    items = {item.question.item_id: item for file in files for item in file.items}
    for row, turns, episode in replayed(run, rules_of(run)) if arm.needs_model and not arm.needs_video else ():
        is_unaided = all(turn["step"] == "choose" for turn in turns)
        if episode and is_unaided and row["correct"] and row["saw_evidence"] is not False:
            if (item := items.get(row["item_id"])) is None or item.question.text != row["question"]:
                raise InputError(f"{data}: item {row['item_id']} is no longer the one that {run.location} asked")
            yield _chat(item, episode.turn, turns[-1]["reply"])


def _chat(item: RingItem, last: Turn, reply: str) -> dict[str, Any]:
    def content(message: Message) -> list[dict[str, str]]:
        return [
            {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"} for part in message.parts
        ]

    return {
        "item_id": item.question.item_id,
        "messages": [
            {"role": own.role, "content": content(own)} for own in (*last.messages, Message("assistant", (reply,)))
        ],
        "images": [str(item.question.frames[int(image.name) - 1]) for image in last.images],
    }


def _as_lines(chats: list[dict[str, Any]], source: object) -> str:
    if not chats:
        raise InputError(f"{source}: has no episode to export")
    return "".join(json.dumps(chat, ensure_ascii=False) + "\n" for chat in chats)
