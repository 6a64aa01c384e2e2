"""Where calls come from. `catalog.py` has the one list that every command runs."""
