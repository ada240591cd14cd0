from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    """What was detected. Whatever could not be is None."""

    id: str
    backend: str
    name: str
    target: str
    compute_units: int | None
    memory_bytes: int | None
    bandwidth_gbs: float | None
    peak_tflops: float | None
    cache_bytes: list[int]
    warp_size: int | None
    max_threads_per_block: int | None


@dataclass(frozen=True)
class Result:
    """The winner of one bucket. Times are None where nothing was timed."""

    op: str
    quant: str
    shape: dict[str, int | str]
    settings: dict[str, int | str]
    kernel: str
    params: dict[str, int | str]
    time_us: float | None
    default_us: float | None
    nmse: float | None
    trials: int
    source: str  # "tuned", "cache", "bundle" or "default"
    notes: list[str]
