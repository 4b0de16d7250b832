"""The one way to run work in a child process, which may hang or crash at no cost to its parent."""
