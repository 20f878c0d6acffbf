"""bearingjax export"""

import argparse

from bearingjax.commands import batch
from bearingjax.commands.predict import open_model
from bearingjax.deployment.onnx_export import write_onnx


def main(arguments: argparse.Namespace) -> int:
    path = batch.output_path(arguments.out, ".onnx")
    print(write_onnx(open_model(arguments), path))
    return 0
