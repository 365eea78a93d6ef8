"""The blocks that nodes fold into, from the names of their modules or from the wiring."""
