"""A folder for each feature. Each gives `COMMANDS` and `attach`, and `catalogue.py` lists them."""
