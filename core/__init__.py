"""Settings, errors, the taxonomy and metrics: plain values, with no I/O."""
