from tidlcheck.commands.main import main

main()
