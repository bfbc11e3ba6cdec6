"""Checking ring data for a job's runs."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from viewseek.planning import presets
from viewseek.planning.draft import Draft, refuse_faults, refuse_unused
from viewseek.planning.study import Variant
from viewseek.replies.reader import RULE_VERSIONS
from viewseek.ring.arms import find_arm
from viewseek.ring.check import causes_by_item, check_ring_files, describe_problems
from viewseek.ring.metrics import ring_metrics
from viewseek.ring.prompts import load_prompts
from viewseek.ring.reader import read_ring_data
from viewseek.runs.identity import digest
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import ItemDigest
from viewseek.schemas.ring import EXPLORER, JUDGE, Problem, RingFile, RingItem, RingRules
from viewseek.schemas.settings import EvalSettings
from viewseek.schemas.work import Work

_FOR_3D = ("scenes", "boxes", "protocol", "whole_split", "planner", "perceiver", "agents", "proposals")


class RingDrafter:
    """Reads each file, and decodes each frame, once for the whole job."""

    def __init__(self) -> None:
        self._read = functools.cache(read_ring_data)
        self._frame_digests: dict[Path, str] = {}

    def drafts(self, variant: Variant, data: Path) -> list[Draft]:
        settings = variant.settings
        files = self._read(data)
        refuse_unused(settings, _FOR_3D, "3D queries")
        has_judge = settings.judge is not None or settings.judge_base_url is not None
        prompts = load_prompts(Path(settings.prompts) if settings.prompts else None)
        rules = RingRules(
            prompts, settings.max_turns, presets.reply_rule_for(settings), has_judge, bool(settings.constrain)
        )
        pairs = _pair_files_with_arms(files, settings)
        findings = check_ring_files(
            [replace(file, items=file.items[: settings.limit]) for file, _ in pairs], self._frame_digests
        )
        self._frame_digests = findings.frame_digests
        refuse_faults(describe_problems(findings.problems), settings)
        return [self._draft(variant, file, arm, rules, findings.problems) for file, arm in pairs]

    def _draft(
        self, variant: Variant, file: RingFile, name: str, rules: RingRules, problems: Sequence[Problem]
    ) -> Draft:
        arm = find_arm(name)
        own = [found for found in problems if found.file == file.path and found.setting in (arm.setting, None)]
        skipped = {item_id: causes for (_, item_id), causes in causes_by_item(own).items()}
        items = {item.question.item_id: item for item in file.items}
        selected = {key: item for key, item in list(items.items())[: variant.settings.limit] if key not in skipped}
        prompt_names = arm.prompt_names + (("judge_system", "judge_turn") if rules.has_judge else ())
        return Draft(
            variant,
            file.path,
            name,
            rules,
            roles=(EXPLORER, JUDGE) if rules.has_judge else (EXPLORER,),
            prompts={name: getattr(rules.prompts, name) for name in prompt_names},
            identity={
                "max_turns": rules.max_turns if arm.can_move else None,
                "reply_rule": rules.reply_rule,
                "reply_rule_version": RULE_VERSIONS[rules.reply_rule],
            },
            digests={key: _item_digest(item, self._frame_digests) for key, item in items.items()},
            selected={
                key: Work(item, {frame: self._frame_digests[frame] for frame in item.needed_frames})
                for key, item in selected.items()
            },
            skipped=skipped,
            most_images={key: arm.most_images(item.question, rules) for key, item in selected.items()},
            score=functools.partial(ring_metrics, can_move=arm.can_move),
            setting=arm.setting,
        )


def _item_digest(item: RingItem, frame_digests: Mapping[Path, str]) -> ItemDigest:
    """Frames count by content, so the data may move to another folder."""
    question = item.question
    record = [question.scene_id, question.task, question.text, question.options, item.answer]
    views = [len(question.frames), question.start_view, question.passive_views]
    frames = [frame_digests.get(frame) for frame in item.needed_frames]
    return ItemDigest(record=digest(record + views), frames=digest(frames) if all(frames) else None)


def _pair_files_with_arms(files: Sequence[RingFile], settings: EvalSettings) -> list[tuple[RingFile, str]]:
    """Each arm with each file that has questions for it, the file cut down to those."""
    for file in files:
        if not file.settings:
            raise InputError("\n".join(describe_problems(file.problems)))
    pairs = []
    for arm in dict.fromkeys(settings.arms or sorted({setting for file in files for setting in file.settings})):
        setting = find_arm(arm).setting
        suited = [file for file in files if setting in file.settings]
        if not suited:
            raise InputError(f"{settings.data}: has no {setting} questions, which the arm '{arm}' needs")
        for file in suited:
            items = tuple(item for item in file.items if item.setting == setting)
            problems = tuple(problem for problem in file.problems if problem.setting in (setting, None))
            pairs.append((RingFile(file.path, items, problems), arm))
    return pairs
