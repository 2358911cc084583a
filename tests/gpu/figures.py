"""What every sound run must have."""

# For figures whose length the measuring loop chooses.
BRIEFLY = "--max_time 0.02"


def assert_clean(outcome):
    assert outcome.exit_code == 0, outcome.output
    assert outcome.metrics["return_code"] == 0
    assert not outcome.messages("mismatch")
    assert not outcome.messages("problem")


def own_metrics(outcome):
    """Without those that every GPU job gains."""
    return {name for name in outcome.metrics if "usage_" not in name}


def assert_reports(outcome, measured, derived=()):
    """Exactly these metrics; those that are `measured` with their samples, interval and telemetry."""
    assert_clean(outcome)
    assert own_metrics(outcome) == {"return_code", *measured, *derived}
    for name in (*measured, *derived):
        assert outcome.metrics[name] > 0, name
    for name in measured:
        assert_measured(outcome.figure(name))


def assert_measured(figure):
    low, high = figure["interval"]
    assert 0 <= low <= figure["value"] <= high, figure
    assert len(figure["samples"]) >= 2, figure
    assert figure["device"].startswith(("GPU-", "MIG-")), figure
    for sensor in ("sm_clock_mhz", "power_w"):
        readings = figure["telemetry"][sensor]
        assert len(readings) == len(figure["samples"]), figure
        assert all(reading > 0 for reading in readings), figure
    assert "clock_events" in figure["telemetry"], figure
