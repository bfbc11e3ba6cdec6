"""Loading graphics libraries, with a message that names the package when one is missing."""

import contextlib
import ctypes
import importlib
import re
import sys
from typing import Any

from viewseek.schemas.errors import InputError

# The Debian or Ubuntu package, and conda-forge's, which needs no root.
_PACKAGES = {
    "libEGL": ("libegl1", "libegl"),
    "libGL": ("libgl1", "libgl"),
    "libX11": ("libx11-6", "xorg-libx11"),
    "libudev": ("libudev1", "libudev1"),
    "libusb": ("libusb-1.0-0", "libusb"),
    "libidn2": ("libidn2-0", "libidn2"),
    "libgomp": ("libgomp1", "libgomp"),
    "libgfortran": ("libgfortran5", "libgfortran5"),
}


def import_open3d() -> Any:
    if sys.platform == "linux" and "open3d" not in sys.modules:
        import libusb_package

        # Open3D links libusb for cameras that we never use, and few servers have it.
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(libusb_package.get_library_path()), ctypes.RTLD_GLOBAL)
    try:
        open3d = importlib.import_module("open3d")
    except (ImportError, OSError) as error:
        raise InputError(missing_library_message(str(error))) from error
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    return open3d


def missing_library_message(loader_error: str) -> str:
    missing = re.search(r"(lib[A-Za-z0-9]+)[\w.-]*: cannot open shared object", loader_error)
    if not missing or missing[1] not in _PACKAGES:
        return f"Open3D cannot be loaded: {loader_error}"
    debian, conda = _PACKAGES[missing[1]]
    return (
        f"the system library {missing[1]} is missing. Install it with `apt-get install {debian}`, or without root "
        f"with `conda install -c conda-forge {conda}` and put that environment's lib folder on LD_LIBRARY_PATH"
    )
