"""Episodes that stop a scripted agent partway, and ask what its next prompt shows."""
