"""ONNX Runtime's bidirectional LSTM, on spool's weights and input. usage: onnx_runtime.py FILE"""

import sys

from protocol import optional_imports, seconds, serve

with optional_imports():
    import numpy as np
    import onnx
    import onnxruntime
    from safetensors.numpy import load_file


def session_of(file: dict[str, np.ndarray]) -> onnxruntime.InferenceSession:
    hidden = file["h"].shape[-1]

    def both_ways(name: str) -> np.ndarray:
        """ONNX orders the gates input, output, forget, cell."""
        halves = np.stack([file[f"{name}_l0"], file[f"{name}_l0_reverse"]])
        return halves.reshape(2, 4, hidden, -1)[:, [0, 3, 1, 2]].reshape(halves.shape)

    bias = np.concatenate([both_ways("bias_ih"), both_ways("bias_hh")], 1)
    weights = {"w": both_ways("weight_ih"), "r": both_ways("weight_hh"), "b": bias}
    lstm = onnx.helper.make_node(
        "LSTM",
        ["x", *weights, "lengths"],
        ["y", "h"],
        hidden_size=hidden,
        direction="bidirectional",
    )
    describe, types = onnx.helper.make_tensor_value_info, onnx.TensorProto
    graph = onnx.helper.make_graph(
        [lstm],
        "lstm",
        [describe("x", types.FLOAT, file["x"].shape), describe("lengths", types.INT32, None)],
        [describe("y", types.FLOAT, None), describe("h", types.FLOAT, None)],
        [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 14)]
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


if __name__ == "__main__":
    file = load_file(sys.argv[1])
    session = session_of(file)
    inputs = {"x": file["x"], "lengths": file["lengths"].astype(np.int32)}
    np.testing.assert_allclose(session.run(None, inputs)[1], file["h"], atol=1e-4)
    # Bound inputs and outputs keep Python's share of each call small.
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for name in ("y", "h"):
        binding.bind_output(name)
    serve(time=lambda: seconds(lambda: session.run_with_iobinding(binding), 100))
