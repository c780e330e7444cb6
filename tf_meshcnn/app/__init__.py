"""What both commands share: errors, output folders, stored formats, tables and pages."""
