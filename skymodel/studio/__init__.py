"""A local page on which to compose a sky."""
