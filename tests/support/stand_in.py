"""Stands in for TI's ONNX Runtime and TFLite packages, with the traps that their source shows.

A test installs it under both names. STAND_IN holds the release, and a fault to act out.
"""

import json
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

RELEASE, FAULT, OUTPUT_SHAPE = json.loads(os.environ["STAND_IN"])
ACTS = json.loads(os.environ.get("STAND_IN_ACTS", "{}"))  # by model: its fault, and its nodes
IS_OLD = RELEASE < "10"
GraphOptimizationLevel = SimpleNamespace(ORT_DISABLE_ALL=0)
SessionOptions = SimpleNamespace


def get_available_providers():
    return ["TIDLExecutionProvider", "TIDLCompilationProvider", "CPUExecutionProvider"]


def meet(model, compiler):
    """Acts out what is to happen with this model."""
    global FAULT
    FAULT, offloaded = ACTS.get(Path(model).stem, (FAULT, [0]))
    broken = Path(os.environ["TIDL_TOOLS_PATH"], "broken")
    if FAULT == "logs-out":
        os.kill(os.getppid(), signal.SIGHUP)
    if FAULT == "breaks-tools":
        broken.touch()
    FAULT = "dies" if broken.exists() else FAULT
    if compiler:
        (compiler.folder / "allowedNode.txt").unlink()
    if FAULT == "invalid":
        raise RuntimeError("INVALID_GRAPH")
    if compiler and FAULT in ("dies", "hangs", "interrupted"):
        if FAULT == "interrupted":
            os.kill(os.getppid(), signal.SIGTERM)  # a job in the background ignores SIGINT
        os.kill(os.getpid(), signal.SIGKILL if FAULT == "dies" else signal.SIGSTOP)
    if compiler:
        numbers = [1, len(offloaded), *offloaded] if offloaded else [0]
        (compiler.folder / "allowedNode.txt").write_text("".join(f"{n}\n" for n in numbers))
        if FAULT == "dies-late":
            os._exit(139)


class Compiler:
    def __init__(self, options):
        self.options, self.runs = {name: str(value) for name, value in options.items()}, 0
        self.folder = Path(options["artifacts_folder"])
        # The loader has read the path when the process started.
        started_with = Path("/proc/self/environ").read_text(errors="replace")
        if f"LD_LIBRARY_PATH={options['tidl_tools_path']}" not in started_with:
            sys.exit("libvx_tidl_rt.so: cannot open shared object file")
        if (
            any(self.folder.iterdir())
            or {"True", "False"} & set(self.options.values())
            or FAULT == "option"
        ):
            raise ValueError("refused")
        prototxt = options.get("object_detection:meta_layers_names_list")
        assert prototxt is None or Path(prototxt).is_file()
        if not IS_OLD:
            print(f"|   TIDL Tools Version   |   {RELEASE}   |")
        (self.folder / "tempDir").mkdir()
        (self.folder / "tempDir" / "options.json").write_text(json.dumps(self.options))
        (self.folder / "allowedNode.txt").write_text("1\n1\n0\n")

    def run(self):
        self.runs += 1
        if FAULT == "crash" or (FAULT, self.options.get("tensor_bits")) == ("crash-in-float", "32"):
            os._exit(139)
        if IS_OLD and self.runs == 1:
            print("Running float import\nWARNING: [TIDL_E_DATAFLOW_INFO_NULL]")
        if self.runs == int(self.options.get("advanced_options:calibration_frames", 20)):
            print("Running fixed point mode for calibration")
            if FAULT == "planning":
                print(
                    "TIDL_E_DATAFLOW_INFO_NULL"
                    if IS_OLD
                    else "Network compiler returned with error"
                )
            for name in ("net", "io_1"):
                (self.folder / f"{'out' if IS_OLD else 'subgraph_0'}_tidl_{name}.bin").write_bytes(
                    bytes.fromhex("20251208")[::-1]
                )


def is_rounded(options):
    saved = Path(options["artifacts_folder"], "tempDir", "options.json")
    return json.loads(saved.read_text()).get("tensor_bits") != "32"


def computed(path, feeds, options):
    """The model's real outputs. The emulator writes traces, and may double what the second Conv gives."""
    import onnx
    from onnx.reference import ReferenceEvaluator

    model = onnx.load(path, format="protobuf")
    if options and FAULT == "layer":
        weights = [node.input[1] for node in model.graph.node if node.op_type == "Conv"][1]
        tensor = next(each for each in model.graph.initializer if each.name == weights)
        tensor.raw_data = (2 * onnx.numpy_helper.to_array(tensor)).tobytes()
    values = ReferenceEvaluator(model).run(None, feeds, intermediate=True)
    if options.get("debug_level") == 4:
        names = [node.output[0] for node in model.graph.node]
        listing = Path(
            options["artifacts_folder"], "tempDir/subgraph_0_tidl_net.bin.layer_info.txt"
        )
        listing.write_text("".join(f"{n} {n + 1} {name}\n" for n, name in enumerate(names)))
        for number, name in enumerate(names, 1):
            trace = f"tidl_trace_subgraph_0_{number:04}_0001_0001_0001_00004_00008x00008_float.bin"
            values[name].astype("float32").tofile(Path(os.environ["STAND_IN_TRACES"], trace))
    return [values[output.name] for output in model.graph.output]


def outputs(options):
    import numpy as np  # most steps of a survey compute nothing, and start faster without it

    assert os.environ["TIDL_RT_ONNX_VARDIM"] == "1"
    emulated = bool(options) and is_rounded(options)
    if emulated:
        print("VX_ZONE_ERROR:[create] failed" if FAULT == "silent" else "VX_ZONE_ERROR:Enabled")
    if FAULT == "one-class":
        return [np.arange(10) + emulated * 70 * (np.arange(10) == 0)]
    if emulated and FAULT == "size":
        return [np.ones(3)]
    return [np.full(OUTPUT_SHAPE, 1 + emulated * (1 if FAULT == "noise" else 0.01))]


class InferenceSession:
    def __init__(self, path, sess_options, providers, provider_options):
        assert Path(path).is_file() and len(providers) == len(provider_options)
        if FAULT == "no-kernel" and len(providers) == 1:
            raise RuntimeError("NOT_IMPLEMENTED: AveragePool(19)")
        self._providers, self._compiler = providers, None
        self._path, self._options = path, provider_options[0]
        if providers[0] == "TIDLCompilationProvider":
            try:
                self._compiler = Compiler(provider_options[0])
                self._providers = ["TIDLExecutionProvider", *providers[1:]]
            except ValueError:
                print("EP Error\nFalling back to CPUExecutionProvider")
                self._providers = providers[1:]
        meet(path, self._compiler)

    def get_providers(self):
        return self._providers

    def run(self, _, feeds):
        assert all(values.dtype == "float32" for values in feeds.values())
        if self._compiler:
            return self._compiler.run()
        return (
            computed(self._path, feeds, self._options)
            if FAULT in ("layer", "true")
            else outputs(self._options)
        )


def load_delegate(library, options):
    return Compiler(options) if library.endswith("/tidl_model_import_tflite.so") else options


class Interpreter:
    get_TI_benchmark_data = None

    def __init__(self, model_path, experimental_delegates):
        assert Path(model_path).is_file()
        self._delegates, self._tensors = experimental_delegates, None
        meet(model_path, next((d for d in self._delegates if isinstance(d, Compiler)), None))

    def allocate_tensors(self):
        self._tensors = {}

    def get_input_details(self):
        return [{"index": 0}]

    get_output_details = get_input_details

    def set_tensor(self, index, values):
        self._tensors[index] = values

    def invoke(self):
        for compiler in (each for each in self._delegates if isinstance(each, Compiler)):
            compiler.run()

    def get_tensor(self, _):
        return outputs(next((each for each in self._delegates if isinstance(each, dict)), {}))[0]
