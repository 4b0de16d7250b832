"""The Slicer side: hand volumes to the command line in a child process, and load what it writes."""
