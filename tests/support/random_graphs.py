"""Random graphs of nodes that TIDL takes, refuses, or drops when they stand alone."""

from hypothesis import strategies as st

from sample_models.onnx_builder import Net

SHAPE = (1, 2, 4, 4)
STEPS = st.tuples(
    st.sampled_from(["Relu", "Sigmoid", "Add", "Mul", "Reshape", "Hardmax", "Softsign", "stored"]),
    st.integers(1, 6),
    st.integers(1, 6),
)


@st.composite
def graphs(draw):
    net = Net()
    tensors, read = [net.input(*SHAPE) for _ in range(draw(st.integers(1, 2)))], set()
    for op, *distances in draw(st.lists(STEPS, min_size=1, max_size=30)):
        inputs = [tensors[-min(distance, len(tensors))] for distance in distances]
        if op == "stored":
            op, inputs = "Transpose", [net.weight(4, 4, 2, 1)]
        elif op == "Reshape":
            inputs[1] = net.integers(*SHAPE)
        elif op not in ("Add", "Mul"):
            del inputs[1]
        read.update(inputs)
        tensors.append(net.op(op, *inputs))
    return net.model(*(name for name in tensors if name not in read and "_out" in name))
