"""Where the same skin is at two visits."""
