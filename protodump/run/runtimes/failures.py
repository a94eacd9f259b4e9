"""The ways in which a run fails. They stand apart so that a runtime's process can start before NumPy is imported."""


class RunFailed(Exception):
    """Its message is for the report, which still stands."""


class Rejected(RunFailed):
    """The runtime has loaded the model, and could not run it on these inputs."""
