"""StatePlane's speed beside its peers, and its limits. See docs/performance.md."""
