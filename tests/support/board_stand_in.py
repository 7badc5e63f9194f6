"""Stands in for TI's runtimes as a board has them, with the traps that their source shows.

A test installs it under both names. STAND_IN holds the release, a fault, and the outputs to give.
"""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

RELEASE, FAULT, OUTPUTS = json.loads(os.environ["STAND_IN"])
IS_OLD = RELEASE < "10"
# They are read on import.
HAS_OWN_RANKS = os.environ.get("TIDL_RT_ONNX_VARDIM") == "1" and RELEASE >= "11"
HAS_STATISTICS = os.environ.get("TIDL_RT_PERFSTATS") == "1"
GraphOptimizationLevel = SimpleNamespace(ORT_DISABLE_ALL=0)
SessionOptions = SimpleNamespace
STEPS = ("copy_in_start", "copy_in_end", "proc_start", "proc_end", "copy_out_start", "copy_out_end")
MOMENTS = (100, 400, 400, 2400, 2400, 2600)  # in microseconds, of a run of 3,000


def get_available_providers():
    return ["CPUExecutionProvider"] + ["TIDLExecutionProvider"] * (FAULT != "stock")


class Network:
    def __init__(self, options, is_onnx):
        self.folder = Path(options["artifacts_folder"])
        assert self.folder.is_absolute()
        (self.folder / "opened").touch()
        self.level, self.is_onnx = int(options.get("debug_level", 0)), is_onnx
        if FAULT == "create" and is_onnx and not IS_OLD:
            raise RuntimeError("Create state function failed")

    def run(self):
        self.start = time.monotonic_ns()
        if FAULT == "hang":
            time.sleep(600)
        if FAULT == "crash":
            os._exit(139)
        if self.level and RELEASE > "09":
            others = 9 if RELEASE > "11" else 16
            header = ["Layer", "Layer Cycles", *["kernelOnlyCycles"] * others]
            for row in (header, [2, 1_500_000, *[7] * others], [1, 500_000, *[7] * others]):
                print("".join(f"{field:>18}," for field in row))
            print(" Sum of Layer Cycles 2000000")
        outputs = [np.array(values, "float32") + (FAULT == "differs") for values in OUTPUTS]
        if self.is_onnx and not HAS_OWN_RANKS:
            return [values.reshape((1,) * (6 - values.ndim) + values.shape) for values in outputs]
        return outputs

    def get_TI_benchmark_data(self):
        data = {"ts:run_start": self.start, "ts:run_end": self.start + 3_000_000, "ddr:read_end": 0}
        if FAULT == "cpu" or not (self.is_onnx or HAS_STATISTICS):
            return data
        name = next(self.folder.glob("*_tidl_net.bin")).name[: -len("_tidl_net.bin")]
        stale = {"create": "proc", "run": "copy_out"}.get(FAULT, "none")
        for step, moment in zip(STEPS, MOMENTS, strict=True):
            late = moment * 1000 - 10**9 * step.startswith(stale)
            data[f"ts:subgraph_{name}_{step}"] = self.start + late
        return data


class InferenceSession(Network):
    def __init__(self, path, sess_options, providers, provider_options):
        self._providers = providers[1:] if FAULT == "option" else providers
        super().__init__(provider_options[0], is_onnx=True)

    def get_providers(self):
        return self._providers

    def run(self, _, feeds):
        return super().run()


def load_delegate(library, options):
    if FAULT == "option" or library != "libtidl_tfl_delegate.so":
        raise ValueError("Failed to load delegate")
    return options


class Interpreter(Network):
    def __init__(self, model_path, experimental_delegates):
        super().__init__(*experimental_delegates, is_onnx=False)

    def allocate_tensors(self):
        self._outputs = []

    def get_input_details(self):
        return [{"index": 0}]

    def get_output_details(self):
        return [{"index": index} for index in range(len(OUTPUTS))]

    def set_tensor(self, index, values):
        assert values.dtype == np.float32

    def invoke(self):
        self._outputs = self.run()

    def get_tensor(self, index):
        return self._outputs[index]


if FAULT == "stock":
    del Network.get_TI_benchmark_data
