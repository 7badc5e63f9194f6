from tidlcheck.cli.main import main

main()
