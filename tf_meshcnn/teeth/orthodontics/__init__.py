"""The measures of an orthodontic record. docs/measurements.md gives the source of each definition."""
