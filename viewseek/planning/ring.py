"""Checking ring data for a job's runs."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from viewseek.planning import presets
from viewseek.planning.draft import Draft, refuse_faults, refuse_unused
from viewseek.planning.study import Variant
from viewseek.plugins.definitions import Plugin
from viewseek.plugins.shipping import packed
from viewseek.replies.reader import RULE_VERSIONS
from viewseek.results.ring_figures import ring_figures
from viewseek.ring.arms import ALL_ARMS, ARMS, Arm, find_arm, prompts_used
from viewseek.ring.check import causes_by_item, check_ring_files, describe_problems
from viewseek.ring.evidence import read_with_evidence
from viewseek.ring.overlap import describe_overlap, read_card
from viewseek.ring.own_arms import own_arm
from viewseek.ring.prompts import load_prompts
from viewseek.runs.identity import digest
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import ItemDigest
from viewseek.schemas.ring import EXPLORER, JUDGE, Problem, RingFile, RingItem, RingRules, Setting
from viewseek.schemas.settings import EvalSettings, ReplyFormat
from viewseek.schemas.work import Work

_FOR_3D = ("scenes", "boxes", "protocol", "whole_split", "planner", "perceiver", "agents", "proposals")


class RingDrafter:
    """Reads each file, and decodes each frame, once for the whole job."""

    def __init__(self, own_arms: Mapping[str, Plugin]) -> None:
        self._own_arms = own_arms
        self._read = functools.cache(read_with_evidence)
        self._frame_digests: dict[Path, str] = {}

    def drafts(self, variant: Variant, data: Path) -> list[Draft]:
        settings, files = variant.settings, self._read(data, variant.settings.allow_files_under)
        refuse_unused(settings, _FOR_3D, "3D queries")
        # A plugin wins over a built-in arm, so that one which a later release adds changes no user's results.
        arms = ARMS | {
            name: own_arm(packed(own.function)) for name, own in self._own_arms.items() if name in settings.arms
        }
        pairs = _pair_files_with_arms(files, settings, arms)
        posed = [replace(file, items=tuple(map(arms[arm].posed, file.items[: settings.limit]))) for file, arm in pairs]
        findings = []
        for file in posed:
            found = check_ring_files([file], self._frame_digests)
            self._frame_digests = found.frame_digests
            findings.append(found.problems)
        refuse_faults(describe_problems(itertools.chain(*findings)), settings)
        return [
            self._draft(variant, file, name, arms[name], own) for (file, name), own in zip(pairs, findings, strict=True)
        ]

    def _draft(self, variant: Variant, file: RingFile, name: str, arm: Arm, problems: Sequence[Problem]) -> Draft:
        settings = variant.settings
        code = {"arm_code": self._own_arms[name].fingerprint} if arm.code else {}
        card = read_card(settings.model) if settings.base_url is None and arm.needs_model else None
        rules = _rules(settings, arm, card.reply_format if card else "letter")
        skipped = {item_id: causes for (_, item_id), causes in causes_by_item(problems).items()}
        items = {item.question.item_id: arm.posed(item) for item in file.items}
        limited = dict(itertools.islice(items.items(), settings.limit))
        if arm.needs_evidence:
            skipped |= {key: "its evidence is not known" for key, item in limited.items() if not item.evidence_views}
        selected = {key: item for key, item in limited.items() if key not in skipped}
        digests = {item.question.item_id: _item_digest(item, arm, self._frame_digests) for item in file.items}
        return Draft(
            variant,
            file.path,
            name,
            rules,
            roles=(EXPLORER, JUDGE)[: arm.needs_model * (1 + rules.has_judge)],
            prompts=prompts_used(arm, rules),
            identity=_identity(arm, rules, file.settings[0]) | code,
            arm_code=arm.code,
            digests=digests,
            selected={
                key: Work(item, {frame: self._frame_digests[frame] for frame in item.needed_frames})
                for key, item in selected.items()
            },
            skipped=skipped,
            most_images={key: arm.most_images(item.question, rules) for key, item in selected.items()},
            score=functools.partial(ring_figures, can_move=arm.can_move),
            setting="active" if arm.can_move else "passive",
            follows_arm=arm.follows,
            needs_video=arm.needs_video,
            warning=describe_overlap(card, selected.values(), self._frame_digests) if card else None,
        )


def _rules(settings: EvalSettings, arm: Arm, models_format: ReplyFormat) -> RingRules:
    reply_format = settings.reply_format or models_format
    rules = RingRules(
        load_prompts(Path(settings.prompts) if settings.prompts else None),
        settings.max_turns,
        presets.reply_rule_for(settings),
        has_judge=settings.judge is not None or settings.judge_base_url is not None,
        is_constrained=bool(settings.constrain) and arm.needs_model,
        reply_format=reply_format,
        forces_answer=reply_format == "boxed" if settings.force_answer is None else settings.force_answer,
        asks_confidence=arm.asks_confidence,
        seed=settings.seed,
    )
    if arm.asks_confidence and not re.search(
        "how_to_reply|confiden", rules.prompts.active_system + rules.prompts.active_turn
    ):
        raise InputError(f"{settings.prompts}: the confidence arm needs {{how_to_reply}} in active_turn")
    return rules


def _identity(arm: Arm, rules: RingRules, setting: Setting) -> dict[str, Any]:
    return {
        "questions": setting,
        "max_turns": rules.max_turns if arm.shown is None else None,
        "force_answer": rules.forces_answer and arm.shown is None,
        "reply_format": rules.reply_format,
        "reply_rule": rules.reply_rule,
        "reply_rule_version": RULE_VERSIONS[rules.reply_rule],
        "seed": rules.seed if arm.is_seeded else None,
    }


def _item_digest(item: RingItem, arm: Arm, frame_digests: Mapping[Path, str]) -> ItemDigest:
    """Frames count by content, so the data may move to another folder."""
    question = item.question
    record = [question.scene_id, question.task, question.text, question.options, item.answer]
    views = [len(question.frames), question.start_view, question.passive_views]
    frames = [frame_digests.get(frame) for frame in arm.posed(item).needed_frames]
    is_known = all(frames) and (item.evidence_views or not arm.needs_evidence)
    return ItemDigest(record=digest(record + views), frames=digest(frames) if is_known else None)


def _pair_files_with_arms(
    files: Sequence[RingFile], settings: EvalSettings, arms: Mapping[str, Arm]
) -> list[tuple[RingFile, str]]:
    """Each arm with each file that has questions for it, the file cut down to those."""
    for file in files:
        if not file.settings:
            raise InputError("\n".join(describe_problems(file.problems)))
    pairs = []
    present = sorted({setting for file in files for setting in file.settings})
    for arm in _arm_names(settings.arms or present, files, present, arms):
        setting = next((own for own in arms[arm].settings if own in present), None)
        if setting is None:
            raise InputError(f"{settings.data}: has no {arms[arm].settings[0]} questions, which the arm '{arm}' needs")
        suited = [file for file in files if setting in file.settings]
        for file in suited:
            items = tuple(item for item in file.items if item.setting == setting)
            problems = tuple(problem for problem in file.problems if problem.setting in (setting, None))
            pairs.append((RingFile(file.path, items, problems), arm))
    return pairs


def _arm_names(
    asked: Sequence[str], files: Sequence[RingFile], present: Sequence[Setting], arms: Mapping[str, Arm]
) -> list[str]:
    """An arm that follows another brings that one along."""
    if ALL_ARMS in asked:
        has_evidence = any(item.evidence_views for file in files for item in file.items)
        suited = {name: arm for name, arm in ARMS.items() if set(arm.settings) & set(present)}
        asked = [*(name for name, arm in suited.items() if has_evidence or not arm.needs_evidence), *asked]
    names = [name for own in asked if own != ALL_ARMS for name in (find_arm(own, arms).follows, own) if name]
    return list(dict.fromkeys(names))
