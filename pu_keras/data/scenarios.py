"""The two ways in which labeled positives and unlabeled rows can have been collected."""

CASE_CONTROL, SINGLE_SAMPLE = "case-control", "single-sample"

SCENARIOS = {
    CASE_CONTROL: "the unlabeled rows are a sample of the whole population, and the labeled "
    "positives were collected separately",
    SINGLE_SAMPLE: "all rows together are one sample of the population, in which some of the "
    "positives were labeled",
}
"""Each scenario's name, and what it assumes."""
