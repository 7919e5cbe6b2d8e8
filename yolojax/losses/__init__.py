"""From a loss's name to a function that can be checked, told from others and trained with."""
