"""RAW decoding, bracket grouping, merging and calibration."""
