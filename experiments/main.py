"""python -m experiments.main --config=configs/tl.py [--workdir=DIR] [--config.a.b=VALUE ...]"""

import sys

from bearingjax import cli

if __name__ == "__main__":
    sys.exit(cli.main(["run", *sys.argv[1:]]))
