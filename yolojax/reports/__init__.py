"""From finished runs to tables, figures and a page for a paper and its reviewers."""
