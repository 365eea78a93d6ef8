"""The questions that an edit may have to ask, and the edits that follow from the answers."""
