"""Training ensembles on labelled cases."""
