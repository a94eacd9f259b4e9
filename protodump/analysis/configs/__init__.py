"""What the configurations in a model's folder mean, however a library's version spells them."""
