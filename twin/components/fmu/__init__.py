"""Controllers that are Functional Mock-up Units (FMUs), called from the kernel."""
