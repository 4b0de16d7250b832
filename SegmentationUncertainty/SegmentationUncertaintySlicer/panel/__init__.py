"""The panel: sections that observe one state, and know nothing of each other."""
