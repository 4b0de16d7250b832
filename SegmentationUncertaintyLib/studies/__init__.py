"""What is analysed: brain tumours and hearts, each from its files to a result."""
