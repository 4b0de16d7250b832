"""From labelled cases to a model folder: `train`."""
