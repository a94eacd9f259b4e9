"""What llama.cpp's converter should make of a checkpoint of each architecture: its weights, settings and tokenizer."""
