"""What a recording shows, and whether that is as expected."""
