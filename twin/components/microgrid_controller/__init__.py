"""The microgrid controller: dispatch, islanding, restoration, load shedding and reclosing."""
