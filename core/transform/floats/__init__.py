"""The parts of convert_precision."""
