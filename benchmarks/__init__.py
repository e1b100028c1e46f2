"""Each module times this project and a peer in one run, and prints the ratio."""
