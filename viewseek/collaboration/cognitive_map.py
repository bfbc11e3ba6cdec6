"""The agents' shared state: a scene's objects, what is known of each, and which are still candidates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from viewseek.schemas.collaboration import Attribute
from viewseek.schemas.scene import SceneObject


def normalised(text: str) -> str:
    return " ".join(text.replace("_", " ").casefold().split())


@dataclass(frozen=True)
class Wanted:
    """A key object of the query."""

    labels: Sequence[str]
    attributes: Mapping[str, str]


class CognitiveMap:
    def __init__(self, objects: Iterable[SceneObject], inherited: Iterable[Attribute] = ()) -> None:
        self.objects = {thing.id: thing for thing in sorted(objects, key=lambda thing: thing.id)}
        self.candidate_ids = tuple(self.objects)
        self._attributes: dict[int, dict[str, Attribute]] = {object_id: {} for object_id in self.objects}
        self._dropped: set[int] = set()
        self.write(inherited)

    @property
    def candidates(self) -> list[SceneObject]:
        return [self.objects[object_id] for object_id in self.candidate_ids]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({thing.label for thing in self.objects.values()}))

    def keep_matching(self, wanted: Sequence[Wanted]) -> bool:
        """Return whether any object matched. If none does, all stay."""
        matching = [own for own, thing in self.objects.items() if any(self._fits(thing, key) for key in wanted)]
        self.candidate_ids = tuple(matching) or self.candidate_ids
        return bool(matching)

    def write(self, attributes: Iterable[Attribute]) -> tuple[Attribute, ...]:
        """Only a higher confidence replaces a value. Return those that were taken."""
        taken = []
        for attribute in attributes:
            known, name = self._attributes[attribute.object_id], normalised(attribute.name)
            if name not in known or attribute.confidence > known[name].confidence:
                known[name] = replace(attribute, name=name)
                taken.append(known[name])
        return tuple(taken)

    def drop(self, object_ids: Iterable[int]) -> tuple[int, ...]:
        """Return those dropped. When none would be left, the filter was wrong, and what it left out comes back."""
        dropped = tuple(sorted(set(object_ids) & set(self.candidate_ids)))
        gone = self._dropped | set(dropped)
        left = [own for own in self.candidate_ids if own not in gone] or [
            own for own in self.objects if own not in gone
        ]
        if not left:
            return ()
        self._dropped, self.candidate_ids = gone, tuple(left)
        return dropped

    def as_table(self) -> str:
        lines = ["id | label | centre x, y, z | size x, y, z | attributes (confidence)"]
        for thing in self.candidates:
            centre, size = (", ".join(f"{value:z.2f}" for value in part) for part in (thing.centre, thing.size))
            known = "; ".join(
                f"{own.name}: {' '.join(own.value.split())} ({own.confidence:.2f})"
                for own in self._attributes[thing.id].values()
            )
            lines.append(f"{thing.id} | {thing.label} | {centre} | {size} | {known or '-'}")
        return "\n".join(lines)

    def _fits(self, thing: SceneObject, key: Wanted) -> bool:
        known = self._attributes[thing.id]
        return normalised(thing.label) in map(normalised, key.labels) and all(
            normalised(known[normalised(name)].value) == normalised(value)
            for name, value in key.attributes.items()
            if normalised(name) in known
        )
