"""A ranking learned from the lab's exports, and its trial against the heuristic."""
