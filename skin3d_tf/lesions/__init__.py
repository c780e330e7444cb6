"""From a scan or a photograph to its measured lesions."""
