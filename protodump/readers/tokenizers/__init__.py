"""The files that a folder keeps its tokenizer in. Each gives a part of a Tokenizer, and `assembling` joins them."""
