"""Train sky models and generate skies."""
