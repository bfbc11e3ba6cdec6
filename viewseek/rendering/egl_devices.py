"""Choosing the EGL device. EGL numbers GPUs in its own way, and does not go by CUDA_VISIBLE_DEVICES."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_EGL_EXTENSIONS, _EGL_CUDA_DEVICE_NV = 0x3055, 0x323A
_MAX_DEVICES = 64


@dataclass(frozen=True)
class EglDevice:
    index: int
    is_software: bool
    cuda_index: int | None


def list_egl_devices() -> list[EglDevice]:
    """Empty where there is no EGL."""
    try:
        egl = ctypes.CDLL("libEGL.so.1")
    except OSError:
        return []
    egl.eglGetProcAddress.restype = ctypes.c_void_p

    def function(name: bytes, *signature: Any) -> Any:
        address = egl.eglGetProcAddress(name)
        return ctypes.CFUNCTYPE(*signature)(address) if address else None

    flag, number, pointer = ctypes.c_uint, ctypes.c_int, ctypes.c_void_p
    query_devices = function(b"eglQueryDevicesEXT", flag, number, pointer, pointer)
    query_text = function(b"eglQueryDeviceStringEXT", ctypes.c_char_p, pointer, number)
    query_attribute = function(b"eglQueryDeviceAttribEXT", flag, pointer, number, pointer)
    handles, count = (pointer * _MAX_DEVICES)(), number()
    if not (query_devices and query_text and query_devices(_MAX_DEVICES, handles, ctypes.byref(count))):
        return []
    devices = []
    for index, handle in enumerate(handles[: count.value]):
        extensions, cuda_index = query_text(handle, _EGL_EXTENSIONS) or b"", ctypes.c_ssize_t()
        has_cuda = b"EGL_NV_device_cuda" in extensions and query_attribute(
            handle, _EGL_CUDA_DEVICE_NV, ctypes.byref(cuda_index)
        )
        devices.append(
            EglDevice(index, b"EGL_MESA_device_software" in extensions, cuda_index.value if has_cuda else None)
        )
    return devices


def choose_egl_device(devices: Sequence[EglDevice], assigned_gpu: str | None) -> EglDevice | None:
    """The GPU that Ray assigned, or else Mesa's software device. Never a GPU that is somebody else's."""
    gpus = [device for device in devices if device.cuda_index is not None] if assigned_gpu is not None else []
    # Some drivers hide the other GPUs' CUDA numbers, and renumber the one that is left.
    mine = gpus if len(gpus) == 1 else [device for device in gpus if str(device.cuda_index) == assigned_gpu]
    return next(iter(mine + [device for device in devices if device.is_software]), None)
