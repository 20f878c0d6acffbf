"""bearingjax download"""

import argparse

from bearingjax.data.download import download


def main(arguments: argparse.Namespace) -> int:
    print(download(arguments.name, arguments.folder, url=arguments.url))
    return 0
