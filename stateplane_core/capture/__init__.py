"""Turning tool calls, test output and the disk into events."""
