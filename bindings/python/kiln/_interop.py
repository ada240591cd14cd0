"""What launches need to know of other libraries' streams and tensors."""

import sys
from typing import Any

from kiln._errors import InvalidType

_CUDA, _ROCM, _CUDA_MANAGED = 2, 10, 13  # DLPack's numbers


def stream_handle(stream: object) -> int:
    for name in ("cuda_stream", "ptr"):  # PyTorch, CuPy
        if isinstance(handle := getattr(stream, name, None), int):
            return handle
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise InvalidType(f"stream must be a CUDA stream or its handle, and not {type(stream).__name__}")


def _current_stream(tensor: object, index: int) -> int:
    if (torch := sys.modules.get("torch")) and isinstance(tensor, torch.Tensor):
        return stream_handle(torch.cuda.current_stream(index))
    if (cupy := sys.modules.get("cupy")) and isinstance(tensor, cupy.ndarray):
        return stream_handle(cupy.cuda.get_current_stream())
    return 0


def export(tensor: Any, stream: int | None) -> tuple[object, int | None]:  # noqa: ANN401
    """Returns a DLPack capsule, and the stream on which its tensor is ready."""
    kind, index = tensor.__dlpack_device__()
    ordering: dict[str, int] = {}
    if kind in (_CUDA, _ROCM, _CUDA_MANAGED):
        stream = _current_stream(tensor, index) if stream is None else stream
        # DLPack calls CUDA's default stream 1, and ROCm's 0.
        ordering["stream"] = 1 if stream == 0 and kind != _ROCM else stream
    try:
        return tensor.__dlpack__(max_version=(1, 0), **ordering), stream
    except TypeError:  # a library from before DLPack 1
        return tensor.__dlpack__(**ordering), stream
