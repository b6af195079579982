"""Audio that is too poor to decide on, whoever spoke."""

from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Quality

_MOST_CLIPPED = 0.05
_LEAST_SNR_DB = 5.0


def quality_fault(quality: Quality, min_speech_s: float) -> Reason | None:
    # Each test is the good case negated, so that a NaN fails it.
    if not quality.spoken_s >= min_speech_s:
        return Reason.TOO_SHORT
    if not quality.clipped_share <= _MOST_CLIPPED:
        return Reason.CLIPPED
    if not quality.snr_db >= _LEAST_SNR_DB:
        return Reason.TOO_NOISY
    return None
