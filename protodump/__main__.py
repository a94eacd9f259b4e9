from protodump.cli.main import main

main()
