"""One question for each of the ten tasks, with the views that can answer it."""

import itertools
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from viewseek.generation.cast import BEARINGS_DEG, COUNTS, Cast, Person
from viewseek.generation.furniture import PLURALS
from viewseek.generation.layout import counted_names
from viewseek.generation.people import HELD_THINGS, POSES
from viewseek.generation.room import held_name
from viewseek.generation.visibility import Views, Visibility
from viewseek.ring.diagnosis import ABSTENTION_OPENING

ABSTENTION = f"{ABSTENTION_OPENING} in any view."
_WHOLE_BODY_SHARE = 0.92


@dataclass(frozen=True)
class Question:
    task: str
    text: str
    options: tuple[str, ...]
    answer: str
    targets: tuple[str, ...]
    needs: tuple[Views, ...]  # a set of views suffices when it has a view from each of these
    starts: Views  # the views that certainly do not suffice

    @property
    def is_askable(self) -> bool:
        return bool(self.starts) and all(self.needs)


def fewest_views(needs: Iterable[Views], all_views: Views) -> tuple[int, ...]:
    needs = list(needs)
    choices = (views for size in all_views for views in itertools.combinations(sorted(all_views), size))
    return min((views for views in choices if all(need.intersection(views) for need in needs)), key=len)


class QuestionWriter:
    def __init__(self, cast: Cast, sight: Visibility, rng: random.Random) -> None:
        self._cast, self._sight, self._rng = cast, sight, rng
        names = [*(person.name for person in cast.people), *cast.unique_labels, *counted_names(cast)]
        places = {*sight.hiding_places(), *map(sight.clear_in, names)}
        self.whole_room = tuple(
            sorted((need for need in places if not any(other < need for other in places)), key=sorted)
        )

    def questions(self) -> list[Question]:
        cast = self._cast
        pose, holding, near_person, near_thing, depth, direction = cast.abstains
        return [
            self._count("Human Counting", "people", [person.name for person in cast.people]),
            self._count("Object Counting", PLURALS[cast.counted_label], counted_names(cast)),
            self._pose(pose),
            self._holding(holding),
            self._person_exists(),
            self._thing_exists(),
            self._nearest(
                "Human", cast.people[0].name, cast.by_distance_to_person, self._stranger() if near_person else None
            ),
            self._nearest(
                "Object",
                cast.by_distance_to_thing[0],
                cast.by_distance_to_thing[1:],
                self._absent_label() if near_thing else None,
            ),
            self._depth_order(depth),
            self._direction(direction),
        ]

    def _count(self, task: str, plural: str, names: Sequence[str]) -> Question:
        options = (*map(str, COUNTS), ABSTENTION)
        return self._about(task, f"How many {plural} are in this room altogether?", options, str(len(names)), names)

    def _pose(self, abstains: bool) -> Question:
        person, task = self._cast.people[0], "Fine-grained Action and Pose"
        text = f"What is the {self._stranger() if abstains else person.name} doing?"
        options = self._options(person.doing, POSES)
        if abstains:
            return self._about_nothing(task, text, options, ABSTENTION)
        needs = [self._sight.clear_in(person.name, _WHOLE_BODY_SHARE)]
        return self._about(task, text, options, person.doing, [person.name], needs)

    def _holding(self, abstains: bool) -> Question:
        person, task = self._cast.people[1], "Human-Object Interaction"
        text = f"What is the {self._stranger() if abstains else person.name} holding?"
        options = self._options(
            _with_article(person.doing).capitalize(), [_with_article(thing).capitalize() for thing in HELD_THINGS]
        )
        if abstains:
            return self._about_nothing(task, text, options, ABSTENTION)
        names = [person.name, held_name(person.name)]
        return self._about(task, text, options, options[0], names, [self._together(*names)], to_hide=names[1:])

    def _person_exists(self) -> Question:
        person = self._cast.sought_person
        shirt = person.shirt if person else self._rng.choice(self._cast.absent_shirts)
        return self._exists(
            "Human", f"Is anyone in this room wearing a {shirt} shirt?", person.name if person else None
        )

    def _thing_exists(self) -> Question:
        label = self._cast.sought_label
        return self._exists("Object", f"Is there {_with_article(label or self._absent_label())} in this room?", label)

    def _exists(self, kind: str, text: str, name: str | None) -> Question:
        if name is None:
            return self._about_nothing(f"{kind} Existence", text, ("Yes", "No"), "No")
        return self._about(f"{kind} Existence", text, ("Yes", "No"), "Yes", [name])

    def _nearest(self, kind: str, anchor: str, labels: Sequence[str], absent_anchor: str | None) -> Question:
        task, text = f"Relative Distance to {kind}", f"Which of these is closest to the {absent_anchor or anchor}?"
        options = (*(f"The {label}" for label in labels), ABSTENTION)
        if absent_anchor:
            return self._about_nothing(task, text, options, ABSTENTION)
        pair = [anchor, labels[0]]
        return self._about(task, text, options, options[0], [anchor, *labels], [self._together(*pair)], to_hide=pair)

    def _depth_order(self, abstains: bool) -> Question:
        task, labels = "View-Specific Depth Ordering", list(self._cast.by_depth_from_door)
        text = "Seen from the door, looking straight into the room, which order runs from nearest to farthest?"
        if abstains:
            labels[self._rng.randrange(len(labels))] = self._absent_label()
        orders = [", ".join(order).capitalize() for order in itertools.permutations(labels)]
        options = self._options(orders[0], orders)
        if abstains:
            return self._about_nothing(task, text, options, ABSTENTION)
        return self._about(task, text, options, orders[0], ["door", *labels], to_hide=labels)

    def _direction(self, abstains: bool) -> Question:
        task, viewer, (label, bearing) = "View-Specific Direction", self._cast.people[1].name, self._cast.bearing
        text = f"From the point of view of the {viewer}, where is the {self._absent_label() if abstains else label}?"
        options = (*BEARINGS_DEG, ABSTENTION)
        if abstains:
            return self._about_nothing(task, text, options, ABSTENTION)
        return self._about(task, text, options, bearing, [viewer, label], [self._together(viewer, label)])

    def _about(
        self,
        task: str,
        text: str,
        options: tuple[str, ...],
        answer: str,
        names: Sequence[str],
        further_needs: Sequence[Views] = (),
        to_hide: Sequence[str] = (),
    ) -> Question:
        """Every target must be clear in some view; the start view shows not one pixel of one of them."""
        needs = tuple(dict.fromkeys([*map(self._sight.clear_in, names), *further_needs]))
        starts = frozenset[int]().union(*map(self._sight.hidden_in, to_hide or names))
        return Question(task, text, options, answer, tuple(names), needs, starts)

    def _about_nothing(self, task: str, text: str, options: tuple[str, ...], answer: str) -> Question:
        """That something is absent shows only once everything and every place has been seen."""
        starts = frozenset(view for view in self._sight.all_views if any(view not in need for need in self.whole_room))
        return Question(task, text, options, answer, (), self.whole_room, starts)

    def _together(self, one: str, other: str) -> Views:
        return self._sight.clear_in(one) & self._sight.clear_in(other)

    def _options(self, answer: str, pool: Iterable[str]) -> tuple[str, ...]:
        return (answer, *self._rng.sample([text for text in pool if text != answer], 3), ABSTENTION)

    def _stranger(self) -> str:
        return Person(self._rng.choice(self._cast.absent_shirts), "").name

    def _absent_label(self) -> str:
        return self._rng.choice(self._cast.absent_labels)


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
