"""Weight files in the real layouts, filled with random numbers."""

from pathlib import Path

import numpy as np
import onnx


def write_alexnet(path):
    """The model zoo's own graph, at 227 pixels and with fc6, fc7 and the logits as outputs."""
    model = onnx.load(
        Path(onnx.__file__).parent / "backend/test/data/light/light_bvlc_alexnet.onnx"
    )
    graph, rng = model.graph, np.random.default_rng(0)
    shapes = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        spread = np.float32(np.sqrt(24 / np.prod(shape[1:])))
        values = (rng.random(shape, np.float32) - 0.5) * spread
        graph.initializer.append(onnx.numpy_helper.from_array(values, node.output[0]))
        graph.node.remove(node)
    declare = onnx.helper.make_tensor_value_info
    del graph.input[:], graph.output[:]
    graph.input.append(declare("data_0", onnx.TensorProto.FLOAT, (1, 3, 227, 227)))
    graph.output.extend(declare(n.output[0], 1, None) for n in graph.node if n.op_type == "Gemm")
    model.ir_version = 4
    onnx.save(model, path)
    return path
