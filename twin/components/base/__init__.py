"""What a component is, and what it is handed when a run is built and while it runs."""
