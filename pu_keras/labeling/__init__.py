"""The prior, calibration and metrics, from held-out scores and without negatives."""
