"""What differs between two pictures of the same skin."""
