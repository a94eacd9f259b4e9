from protodump.action.run import run
from protodump.cli.main import main

main(run)
