"""A store's prepared file, and the models that look their counts up as they go."""
