"""Indexing ScanNet's .sens files. Only headers are read; images stay on disk."""

import struct
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from viewseek.files.text import reading
from viewseek.scenes.matrices import is_lost_pose
from viewseek.schemas.cameras import Array, Camera, Intrinsics
from viewseek.schemas.scene import Frame, StoredImage, Trajectory

_VERSION = 4
_MAX_SIDE_PX = 16_384
_Codecs = dict[int, Literal["file", "raw", "zlib"]]
_COLOUR_CODECS: _Codecs = {0: "raw", 1: "file", 2: "file"}
_DEPTH_CODECS: _Codecs = {0: "raw", 1: "zlib"}


def index_sens(path: Path, world_from_raw: Array) -> Trajectory:
    with reading(path, "a whole .sens file"), path.open("rb") as file:
        size = path.stat().st_size
        version, name_length = _unpack(file, "<IQ")
        if version != _VERSION or name_length > size:
            raise ValueError(f"its version is {version}, not {_VERSION}" if version != _VERSION else "it is cut short")
        file.seek(name_length, 1)
        colour_matrix, _, depth_matrix, _ = np.reshape(_unpack(file, "<64f"), (4, 4, 4))
        colour_codec, depth_codec, *sides, units_per_m, count = _unpack(file, "<2i4IfQ")
        if colour_codec not in _COLOUR_CODECS or depth_codec not in _DEPTH_CODECS:
            raise ValueError(f"colour codec {colour_codec} with depth codec {depth_codec} is not supported")
        if not all(0 < side <= _MAX_SIDE_PX for side in sides) or not units_per_m > 0:
            raise ValueError("its image sizes or depth units are impossible")
        colour_lens = Intrinsics.from_matrix(colour_matrix, *sides[:2])
        depth_lens = Intrinsics.from_matrix(depth_matrix, *sides[2:])
        frames = []
        for number in range(count):
            *pose_numbers, _, _, colour_bytes, depth_bytes = _unpack(file, "<16f4Q")
            start = file.tell()
            if start + colour_bytes + depth_bytes > size:
                raise ValueError(f"it ends inside frame {number} of {count}")
            file.seek(colour_bytes + depth_bytes, 1)
            raw_from_camera = np.reshape(pose_numbers, (4, 4))
            if not is_lost_pose(raw_from_camera, f"{path}, frame {number}"):
                pose = world_from_raw @ raw_from_camera
                colour = StoredImage(path, start, colour_bytes, _COLOUR_CODECS[colour_codec])
                depth = StoredImage(path, start + colour_bytes, depth_bytes, _DEPTH_CODECS[depth_codec])
                frames.append(
                    Frame(number, Camera(colour_lens, pose), colour, Camera(depth_lens, pose), depth, units_per_m)
                )
    return Trajectory(tuple(frames), lost_poses=count - len(frames))


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    data = file.read(struct.calcsize(layout))
    if len(data) < struct.calcsize(layout):
        raise ValueError("it is cut short")
    return struct.unpack(layout, data)
