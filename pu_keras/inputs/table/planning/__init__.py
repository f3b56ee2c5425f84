"""The steps of `read_training_table`: from opening the sources to the summary of the columns."""
