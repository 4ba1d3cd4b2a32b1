from gsmixed.cli import main

main()
