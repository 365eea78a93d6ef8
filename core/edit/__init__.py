"""Steps that know their inverses, the edits made of them, and their history."""
