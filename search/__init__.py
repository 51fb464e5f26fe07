"""Model families, the cap, the cross-dataset search, and training.

`space`, `families` and `plan` load no Keras, so the API can refuse an impossible search with them.
"""
