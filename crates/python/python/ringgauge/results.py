"""What queries return. Later versions may add fields."""

from dataclasses import dataclass

from ._stored import Reduced, reduce


class _Result:
    def __reduce__(self) -> Reduced:
        return reduce(type(self), vars(self))


@dataclass(frozen=True, kw_only=True)
class Source(_Result):
    """The table behind an answer."""

    system: str
    """The system that it was measured on."""
    library: str
    """The library that was measured: nccl, oneccl or custom."""
    file: str
    """Its path in the data tree. For built-in data that is its path upstream."""
    borrowed: bool
    """Whether it is the reference system's, standing in for a table that an import lacks."""


@dataclass(frozen=True, kw_only=True)
class Estimate(_Result):
    """How long a collective takes, how far to trust that, and where it comes from."""

    bytes: float
    """The size that was asked about."""
    latency_ms: float
    """The latency in milliseconds."""
    low_ms: float
    """The lower end of the band that should hold nine in ten real measurements."""
    high_ms: float
    """The upper end of that band."""
    power_w: float | None
    """One GPU's power in watts, where it was measured."""
    energy_mj: float | None
    """One GPU's energy in millijoules, where power was measured."""
    algbw_gb_per_s: float | None
    """nccl-tests' algbw. None where the latency is zero."""
    busbw_gb_per_s: float | None
    """nccl-tests' busbw. None where the latency is zero."""
    method: str
    """measured, interpolated, extrapolated or modelled."""
    source: Source | None
    """The table that it was read or modelled from. A pure formula has none."""


@dataclass(frozen=True, kw_only=True)
class Sample(_Result):
    """The answer of a Curve, a Grid or Sites."""

    latency_ms: float
    """The latency in milliseconds."""
    power_w: float | None
    """The power in watts, if every point behind this answer had it measured."""
    energy_mj: float | None
    """The energy in millijoules, where there is a power."""
    resolution: str
    """exact, blended, lone_branch, extrapolated or transferred."""
