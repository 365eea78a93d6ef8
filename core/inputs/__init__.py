"""What a run is fed: values that a caller gives, checked against their types, and samples for the rest."""
