import sys

from bearingjax.cli import main

sys.exit(main())
