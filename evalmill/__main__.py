from evalmill.cli import main

main()
