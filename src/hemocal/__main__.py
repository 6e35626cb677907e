from hemocal.cli import main

main()
