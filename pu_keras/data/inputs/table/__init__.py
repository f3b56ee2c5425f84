"""Tables: numbers, categories, dates and booleans in named columns, from files or frames."""
