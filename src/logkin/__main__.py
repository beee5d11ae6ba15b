from logkin.cli import main

main()
