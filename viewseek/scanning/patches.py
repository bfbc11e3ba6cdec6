"""Cutting a mesh into smooth patches, by Felzenszwalb and Huttenlocher's graph segmentation of its normals."""

import numpy as np
import trimesh
from scipy.cluster.hierarchy import DisjointSet

from viewseek.schemas.cameras import Array
from viewseek.schemas.scene import Geometry

_COARSENESS = 0.05
_MIN_VERTICES = 12


def smooth_patches(mesh: Geometry) -> Array:
    """A patch number, from 0, for each vertex."""
    surface = trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
    edges, normals = surface.edges_unique, surface.vertex_normals
    first, second = edges.T
    bends = 1 - np.einsum("ij,ij->i", normals[first], normals[second])
    # An object meets its neighbours in hollows, so outward bends count for less.
    is_convex = (
        np.einsum("ij,ij->i", normals[second] - normals[first], mesh.vertices[second] - mesh.vertices[first]) > 0
    )
    bends = np.where(is_convex, bends**2, bends)
    order = np.argsort(bends, kind="stable")
    patches = DisjointSet(range(len(mesh.vertices)))
    tolerances = [_COARSENESS] * len(mesh.vertices)
    sorted_edges = edges[order].tolist()
    for (one, other), bend in zip(sorted_edges, bends[order].tolist(), strict=True):
        if bend <= min(tolerances[patches[one]], tolerances[patches[other]]) and patches.merge(one, other):
            tolerances[patches[one]] = bend + _COARSENESS / patches.subset_size(one)
    for one, other in sorted_edges:
        if min(patches.subset_size(one), patches.subset_size(other)) < _MIN_VERTICES:
            patches.merge(one, other)
    return np.unique([patches[vertex] for vertex in range(len(mesh.vertices))], return_inverse=True)[1]
