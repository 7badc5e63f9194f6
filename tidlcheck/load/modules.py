"""The module of the source model that a node came from, as far as its name tells."""


def module_in_onnx_name(name: str) -> str:
    """PyTorch's TorchScript exporter names a node /layer1/layer1.0/conv1/Conv."""
    path: list[str] = []
    for scope in filter(None, name.split("/")[:-1]):
        parts = scope.split(".")
        # A numbered child repeats the names of the containers that it is in.
        repeated = next((n for n in range(len(parts) - 1, 0, -1) if path[-n:] == parts[:n]), 0)
        path += parts[repeated:]
    return ".".join(path)


def module_in_tflite_name(name: str) -> str:
    """The converter joins the names of all the operations that it fused, with semicolons."""
    return ".".join(filter(None, name.partition(";")[0].split("/")[:-1]))
