"""The separate pieces of a structure, each with its probability, volume and diameters."""
