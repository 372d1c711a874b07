"""Recorded runs of real agents, replayed under each way of shortening a transcript."""
