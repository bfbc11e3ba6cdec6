"""Moving around the ring. Views count from 1, and left is clockwise."""

from collections.abc import Collection, Sequence

LEFT, RIGHT, TWO_LEFT, TWO_RIGHT = "X", "Y", "V", "W"
OFFSET_BY_MOVE = {LEFT: 1, RIGHT: -1, TWO_LEFT: 2, TWO_RIGHT: -2}


def view_after(view: int, offset: int, num_views: int) -> int:
    return (view - 1 + offset) % num_views + 1


def move_between(view: int, neighbour: int, num_views: int) -> str:
    return LEFT if neighbour == view_after(view, 1, num_views) else RIGHT


def suffices(views: Collection[int], needs: Sequence[Collection[int]]) -> bool:
    return all(any(view in need for view in views) for need in needs)


def shortest_walk(start: int, num_views: int, needs: Sequence[Collection[int]]) -> tuple[int, ...]:
    """The fewest single moves that pass a view of every need. Such a walk turns back at most once."""
    walks = []
    for way in (1, -1):
        for out in range(num_views):
            for beyond in range(num_views - out):
                back = range(out - 1, -beyond - 1, -1) if beyond else ()
                walks.append(tuple(view_after(start, way * offset, num_views) for offset in (*range(out + 1), *back)))
    return min((walk for walk in walks if suffices(walk, needs)), key=lambda walk: (len(walk), -len(set(walk))))
