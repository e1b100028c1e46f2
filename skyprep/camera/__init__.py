"""The camera file, its calibration from the sun, and what it corrects."""
