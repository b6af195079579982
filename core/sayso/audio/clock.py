"""The one sample rate inside Sayso, and conversions to and from it."""

RATE = 8000


def to_samples(seconds: float) -> int:
    return round(seconds * RATE)


def to_seconds(samples: int) -> float:
    return samples / RATE
