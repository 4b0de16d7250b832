"""What is particular to a brain, a heart or a mask."""
