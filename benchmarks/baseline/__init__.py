"""The textbook implementation that speed.py races, and its gauges."""
