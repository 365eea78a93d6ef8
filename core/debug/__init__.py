"""Sample inputs and stepping through a run."""
