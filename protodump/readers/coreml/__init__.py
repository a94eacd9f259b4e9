"""Core ML: neural networks, ML Programs, pipelines and the classical models, alone or in a package."""
