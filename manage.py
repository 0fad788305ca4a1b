#!/usr/bin/env python3
from erpcontrol.cli import main

if __name__ == "__main__":
    main()
