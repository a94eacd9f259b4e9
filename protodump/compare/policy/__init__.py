"""Which changes fail, which are dropped, and how far a weight may move."""
