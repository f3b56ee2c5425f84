"""How the labels came about, and what follows: the prior, calibration and metrics."""
