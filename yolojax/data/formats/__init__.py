"""One reader for each format.

A reader has `recognise`, which lists the datasets that start at a folder, and `splits`, which maps
the names of one's splits to functions that read them.
"""
