"""From RAW brackets and HDR skies to a training pyramid."""
