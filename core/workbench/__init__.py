"""What a person has open: selection, search, forms, commands and background jobs."""
