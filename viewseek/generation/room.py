"""A laid-out cast as a mesh."""

import random
from dataclasses import dataclass, replace

import numpy as np

from viewseek.generation.cast import Cast
from viewseek.generation.furniture import OCCLUDERS, THINGS
from viewseek.generation.layout import Layout, counted_names
from viewseek.generation.lighting import lit_colours
from viewseek.generation.people import person
from viewseek.generation.shapes import Part, Shape, joined, motion
from viewseek.generation.shell import shell
from viewseek.scenes.scannet import boxed_object
from viewseek.schemas.scene import Geometry, SceneObject

_SHELL_LABELS = {"floor", "ceiling", "wall", "window", "door"}  # these cast no shadow, or no light would get in


@dataclass(frozen=True)
class Piece:
    name: str
    label: str
    shape: Shape


def held_name(person_name: str) -> str:
    return f"thing held by the {person_name}"


class Room:
    """A piece's place in `pieces` is its object id."""

    def __init__(self, cast: Cast, layout: Layout, rng: random.Random) -> None:
        def placed(shape: Shape, spot: complex, yaw_rad: float) -> Shape:
            return shape.moved(motion((spot.real, spot.imag, 0), yaw_rad))

        self.layout = layout
        self.pieces = [Piece(label, label, shape) for label, shape in shell(layout.size_m, layout.door.imag, rng)]
        for label, (spot, yaw_rad) in zip(rng.sample(list(OCCLUDERS), len(OCCLUDERS)), layout.occluders, strict=True):
            self.pieces.append(Piece(label, label, placed(OCCLUDERS[label](rng), spot, yaw_rad)))
        labels = {label: label for label in cast.unique_labels} | dict.fromkeys(counted_names(cast), cast.counted_label)
        loose = [Piece(name, label, THINGS[label][0](rng)) for name, label in labels.items()]
        owners = {name: name for name in layout.spots}
        for somebody in cast.people:
            body, held = person(somebody.shirt, somebody.doing, rng)
            loose.append(Piece(somebody.name, "person", body))
            if held is not None:
                loose.append(Piece(held_name(somebody.name), somebody.doing, held))
                owners[held_name(somebody.name)] = somebody.name
        rng.shuffle(loose)  # so that an id says nothing of a piece's part in the questions
        for piece in loose:
            owner = owners[piece.name]
            self.pieces.append(replace(piece, shape=placed(piece.shape, layout.spots[owner], layout.yaws_rad[owner])))
        self.id_by_name = {piece.name: number for number, piece in enumerate(self.pieces)}

    def objects(self) -> list[SceneObject]:
        return [boxed_object(number, piece.label, piece.shape.vertices) for number, piece in enumerate(self.pieces)]

    def mesh_by_part(self) -> Geometry:
        """Unlit, with `len(Part)` instance ids for each object."""
        return _as_geometry(self.pieces, is_by_part=True)

    def lit_mesh(self) -> Geometry:
        mesh = _as_geometry(self.pieces)
        casters = _as_geometry([piece for piece in self.pieces if piece.label not in _SHELL_LABELS])
        normals = np.concatenate([piece.shape.normals for piece in self.pieces])
        return replace(mesh, colours=lit_colours(mesh, normals, casters))


def _as_geometry(pieces: list[Piece], *, is_by_part: bool = False) -> Geometry:
    whole = joined([piece.shape for piece in pieces])
    ids = np.repeat(np.arange(len(pieces)), [len(piece.shape.vertices) for piece in pieces])
    ids = ids * len(Part) + whole.parts if is_by_part else ids
    return Geometry(
        whole.vertices.astype(np.float32), whole.colours, ids.astype(np.int32), whole.triangles.astype(np.int32)
    )
