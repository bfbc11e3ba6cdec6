"""Measures whether multimodal models know where to look, how to combine what they saw, and when to stop.

Only the names in `__all__` are public. Submodules may change in any release.
"""

__version__ = "0.1.0"

__all__ = ["__version__"]
