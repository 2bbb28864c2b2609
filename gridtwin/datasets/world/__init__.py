"""What a real plant has and a tidy scenario lacks, drawn anew for each case of a recipe."""
