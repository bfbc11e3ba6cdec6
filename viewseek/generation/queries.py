"""A room's 3D queries, as records of each benchmark's own files."""

import cmath
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from viewseek.generation.cast import Cast
from viewseek.generation.furniture import PLURALS, THINGS
from viewseek.generation.layout import DISTANCE_MARGIN_M, counted_names
from viewseek.generation.room import Room
from viewseek.queries.situation_frame import as_situation
from viewseek.schemas.cameras import Array
from viewseek.schemas.collaboration import Standpoint

Record = dict[str, Any]
SCANREFER, NR3D, SCANQA = "scanrefer.json", "nr3d.csv", "scanqa.json"
SQA3D_QUESTIONS, SQA3D_ANSWERS, SITUATIONS = "sqa3d_questions.json", "sqa3d_sqa_annotations.json", "situations.json"
DIALOG, PLANNING = "3dllm_dialog.json", "3dllm_planning.json"
_NUMBER_WORDS = {2: "two", 3: "three", 4: "four", 5: "five"}
_SIDE_DEG = (30, 150)  # a bearing that is clearly to one side
_STANDING_GAP_M = 0.2


@dataclass(frozen=True)
class QueryWriter:
    scan_id: str
    cast: Cast
    room: Room
    world_from_situation: Array
    rng: random.Random

    def records(self) -> dict[str, list[Record]]:
        """By file name. Ids that count across scenes are added when the files are written."""
        files = defaultdict(list)
        for name, record in (*self._grounding(), *self._situated(), *self._questions(), *self._conversations()):
            files[name].append(record)
        return dict(files)

    def _nearest(self, names: Sequence[str], spot: complex) -> str | None:
        """None unless it is so by a wide margin."""
        (near_m, nearest), (next_m, _), *_ = sorted((abs(self.room.layout.spots[own] - spot), own) for own in names)
        return nearest if next_m - near_m > 2 * DISTANCE_MARGIN_M else None

    def _landmark_for(self, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        """At most one unique thing, with the one of `names` that is nearest to it."""
        for label in self.rng.sample(self.cast.unique_labels, len(self.cast.unique_labels)):
            if nearest := self._nearest(names, self.room.layout.spots[label]):
                yield label, nearest
                return

    def _grounding(self) -> Iterator[tuple[str, Record]]:
        people, counted = [person.name for person in self.cast.people], counted_names(self.cast)
        described = [(name, f"the {name}", people) for name in self.rng.sample(people, 2)]
        for landmark, name in self._landmark_for(counted):
            described.append((name, f"the {self.cast.counted_label} closest to the {landmark}", counted))
        unique = self.rng.choice(self.cast.unique_labels)
        for name, text, alike in [*described, (unique, f"the only {unique} in the room", [unique])]:
            target, *others = (self.room.id_by_name[own] for own in dict.fromkeys([name, *alike]))
            label = self.room.pieces[target].label
            slug, tokens = label.replace(" ", "_"), text.split()
            native = {
                "object_id": str(target),
                "object_name": slug,
                "ann_id": "0",
                "description": text,
                "token": tokens,
            }
            yield SCANREFER, {"scene_id": self.scan_id} | native
            if others:
                stimulus = "-".join(map(str, [self.scan_id, slug, len(alike), target, *others]))
                row = {"stimulus_id": stimulus, "utterance": text, "correct_guess": True, "scan_id": self.scan_id}
                row |= {"instance_type": label, "target_id": target, "tokens": tokens, "mentions_target_class": True}
                yield NR3D, row

    def _situated(self) -> Iterator[tuple[str, Record]]:
        spots = self.room.layout.spots
        beside, ahead, *others = self.rng.sample(self.cast.unique_labels, len(self.cast.unique_labels))
        facing = (spots[ahead] - spots[beside]) / abs(spots[ahead] - spots[beside])
        spot = spots[beside] + facing * (THINGS[beside][1] + _STANDING_GAP_M)
        standpoint = Standpoint(spot.real, spot.imag, math.degrees(cmath.phase(facing)))
        situation = as_situation(standpoint, self.world_from_situation)
        pose = {
            "position": dict(zip("xyz", (round(value, 4) for value in situation.position_m), strict=True)),
            "rotation": {
                f"_{axis}": round(value, 6) for axis, value in zip("xyzw", situation.rotation_xyzw, strict=True)
            },
        }
        told = {
            "situation": f"I am facing the {ahead}, with the {beside} right behind me.",
            "alternative_situation": [],
        }
        yield SITUATIONS, {"scene_id": self.scan_id} | told | pose
        bearings_deg = {label: math.degrees(cmath.phase((spots[label] - spot) / facing)) for label in others}
        asked = [
            (f"Which side of me is the {label} on?", "left" if bearing_deg > 0 else "right")
            for label, bearing_deg in bearings_deg.items()
            if _SIDE_DEG[0] < abs(bearing_deg) < _SIDE_DEG[1]
        ][:1]
        shirts = {person.name: person.shirt for person in self.cast.people}
        if nearest := self._nearest(list(shirts), spot):
            asked.append(("What color is the shirt of the person closest to me?", shirts[nearest]))
        for question, answer in asked or [("How many people are there?", _NUMBER_WORDS[len(shirts)])]:
            yield SQA3D_QUESTIONS, {"scene_id": self.scan_id} | told | {"question": question}
            yield SQA3D_ANSWERS, {"scene_id": self.scan_id, "answers": [{"answer": answer}]} | pose

    def _questions(self) -> Iterator[tuple[str, Record]]:
        shirts, counted = {person.name: person.shirt for person in self.cast.people}, counted_names(self.cast)
        asked = [
            (f"What color is the shirt of the person closest to the {landmark}?", shirts[name], [name])
            for landmark, name in self._landmark_for(list(shirts))
        ]
        asked.append((f"How many {PLURALS[self.cast.counted_label]} are there?", str(self.cast.count), counted))
        for question, answer, names in asked:
            ids = [self.room.id_by_name[name] for name in names]
            about = {"object_ids": ids, "object_names": [self.room.pieces[own].label for own in ids]}
            yield SCANQA, {"scene_id": self.scan_id, "question": question, "answers": [answer]} | about

    def _conversations(self) -> Iterator[tuple[str, Record]]:
        count, (first, second) = _NUMBER_WORDS[len(self.cast.people)], self.rng.sample(self.cast.unique_labels, 2)
        talk = f"### human: is there a {first} in this room? ### assistant: yes, there is one {first}. "
        talk += "### human: how many people are in this room? ### assistant:"
        yield (
            DIALOG,
            {"scene_id": self.scan_id, "question": talk, "answers": [f"there are {count} people in this room."]},
        )
        wish = (
            f"### human: i want to clean the {first} and the {second}, the nearer to the door first. what should i do?"
        )
        if nearer := self._nearest([first, second], self.room.layout.door):
            order = [nearer, first if nearer == second else second]
        else:
            wish, order = (
                f"### human: i want to clean the {first}, then the {second}. what should i do?",
                [first, second],
            )
        steps = [f"{verb} the {label}." for label in order for verb in ("walk to", "clean")]
        plan = " ".join(f"{number}. {step}" for number, step in enumerate(steps, start=1))
        yield PLANNING, {"scene_id": self.scan_id, "question": wish, "answers": [plan]}
