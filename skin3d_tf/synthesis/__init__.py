"""Generated skin, lesions and scans."""
