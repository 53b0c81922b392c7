from geotell.cli import main

main()
