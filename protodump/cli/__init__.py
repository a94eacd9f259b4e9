"""The command line. Commands are thin: they parse options, call the pipeline and print."""
