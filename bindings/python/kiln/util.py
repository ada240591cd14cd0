"""What Kernel Tuner's scripts import from its module of this name."""

from collections.abc import Collection, Mapping

__all__ = ["get_config_string"]


def get_config_string(
    params: Mapping[str, object], keys: Collection[str] | None = None, units: Mapping[str, str] | None = None
) -> str:
    """A configuration on one line."""
    return ", ".join(
        f"{name}={format(value, '.3f' if isinstance(value, float) else '')}{(units or {}).get(name, '')}"
        for name, value in params.items()
        if not keys or name in keys
    )
