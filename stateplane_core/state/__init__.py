"""The pure fold from events to state."""
