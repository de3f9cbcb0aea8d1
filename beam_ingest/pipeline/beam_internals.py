"""What Weir needs of Beam that has no public name."""

from apache_beam.runners.worker import statesampler

_PERIOD_MS = 5


class _PromptSampler(statesampler.StateSampler):  # type: ignore[misc]
    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments, sampling_period_ms=_PERIOD_MS)


def end_bundles_promptly() -> None:
    """A bundle's end waits for the thread that times its steps, which sleeps 0.2 s at a time."""
    statesampler.StateSampler = _PromptSampler
