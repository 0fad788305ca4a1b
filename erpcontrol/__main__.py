from erpcontrol.cli import main

main()
