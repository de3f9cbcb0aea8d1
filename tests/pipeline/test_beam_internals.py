"""The private names of Beam that Weir relies on are still in use."""

from apache_beam.runners.worker import statesampler

from beam_ingest.pipeline import job

PERIODS = []


def note_period(*_):
    PERIODS.append(statesampler.get_current_tracker().sampling_period_ms)
    return ()


def test_a_local_bundle_does_not_wait_long_for_its_sampler(monkeypatch):
    monkeypatch.setattr(job, "_group", note_period)
    job.run_locally([])
    assert PERIODS == [5]
