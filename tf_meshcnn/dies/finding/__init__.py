"""From a scan to its preparations, and from each to its line."""
