"""Running a model: sample inputs, whole runs, and stepping with breakpoints."""
