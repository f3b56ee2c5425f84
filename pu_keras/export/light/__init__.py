"""Runs a scorer without a training library: in NumPy where its layers allow, and else in LiteRT."""
