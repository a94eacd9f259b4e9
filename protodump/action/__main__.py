from protodump.action.pull_request import run
from protodump.cli.main import main

main(run)
