"""What a person can change in a segmented arch, and how that is kept."""
