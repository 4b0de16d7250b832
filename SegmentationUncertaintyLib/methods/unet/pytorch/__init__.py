"""The networks as torch defines them, for training, export and CUDA. Analysis on a CPU imports none of it."""
