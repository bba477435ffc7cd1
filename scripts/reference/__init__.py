"""Writes the parts of docs/ that come from the code. Run `python -m scripts.reference`."""
