"""The parts of the explorer: a choice of file, and a panel for each of the three systems."""
