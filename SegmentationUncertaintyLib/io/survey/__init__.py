"""From a whole export to the inputs of a study: its examinations, and which series are chosen."""
