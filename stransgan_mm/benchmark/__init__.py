"""Our speed and memory against a textbook implementation, in one run."""
