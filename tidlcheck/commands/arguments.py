"""The options that choose a target, which several commands share."""

import functools
import glob
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from tidlcheck.base.files import relative_path
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.preprocessing import RANDOM_INPUTS, Preprocessing, Resize, numbers_in

if TYPE_CHECKING:
    from tidlcheck.model.frames.sets import Sources
    from tidlcheck.workflow.config import Config
    from tidlcheck.workflow.invocation import Invocation
    from tidlcheck.workflow.jobs import Job

Words = list[str] | None


def flag(usage: str, help: str, **bounds: Any) -> Any:
    """An option from its line of usage, such as `-o --output FILE`."""
    names = [word for word in usage.split() if word.startswith("-")]
    metavar = usage.split()[-1] if len(names) < len(usage.split()) else None
    return Option(*names, metavar=metavar, help=help, case_sensitive=False, **bounds)


SurveyFile = Annotated[
    Path | None, flag("--survey FILE", "What your own tools answered; see `tidlcheck survey`.")
]


@dataclass(frozen=True)
class TargetArguments:
    soc: Annotated[
        Words,
        flag("--soc CHIP", "am62a, am67a, am68pa, am68a, am69a, or another name such as TDA4VM."),
    ] = None
    tidl: Annotated[
        Words,
        flag("--tidl VERSION", "The version of TI's tools: 9.2, 10_00_08_00, ... [default: 11.2]"),
    ] = None
    sdk: Annotated[
        Words,
        flag(
            "--sdk VERSION",
            "The board's SDK or image, which chooses the tools: 10.1, BeagleY-AI, ...",
        ),
    ] = None
    runtime: Annotated[
        str | None,
        flag("--runtime NAME", "tidl-rt for TI's standalone importer, which has no CPU nodes."),
    ] = None
    option: Annotated[
        Words,
        flag("-O --option NAME=VALUE", "One of TI's compile options, such as tensor_bits=16."),
    ] = None
    meta_arch: Annotated[Path | None, flag("--meta-arch FILE", "A detector's prototxt.")] = None
    meta_arch_type: Annotated[
        int | None,
        flag("--meta-arch-type N", "TI's meta_arch_type, if the prototxt does not tell it."),
    ] = None
    ort_opt: Annotated[
        str | None,
        flag("--ort-opt LEVEL", "disable if you compile with ORT_DISABLE_ALL. [default: basic]"),
    ] = None
    input_shape: Annotated[
        Words,
        flag("--input-shape NAME=1x3x224x224", "Fix the size of an input."),
    ] = None
    limit: Annotated[
        Words,
        flag("--limit NAME=N", "A limit that you rebuilt TIDL with; see `tidlcheck targets`."),
    ] = None
    rules: Annotated[Path | None, flag("--rules FILE", "Your team's corrections to the rules.")] = (
        None
    )
    survey: SurveyFile = None
    config: Annotated[
        list[Path] | None,
        flag("--config FILE", "A settings file, or one of TI's configs."),
    ] = None

    def typed_config(self) -> "Config":
        from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE
        from tidlcheck.workflow.config import Config, parse_shape

        if any(len(words or ()) > 1 for words in (self.soc, self.tidl, self.sdk)):
            raise UsageError(
                "only `tidlcheck compare MODEL` takes --soc, --tidl or --sdk more than once; "
                'for several targets, put targets = [{ soc = "am62a", tidl = "11.2" }, ...] in tidlcheck.toml'
            )
        options: dict[str, object] = dict(_pair("-O", text) for text in self.option or ())
        if self.meta_arch is not None:
            options[META_ARCH_FILE] = str(self.meta_arch)
        if self.meta_arch_type is not None:
            options[META_ARCH_TYPE] = self.meta_arch_type
        limits = dict(_pair("--limit", text) for text in self.limit or ())
        for name, value in limits.items():
            if not (value.isascii() and value.isdigit() and len(value) < 12):
                raise UsageError(f"--limit {name} takes a whole number, not {value!r}")
        shapes = (text.rpartition("=") for text in self.input_shape or ())
        return Config(
            soc=next(iter(self.soc or ()), None),
            tidl=next(iter(self.tidl or ()), None),
            sdk=next(iter(self.sdk or ()), None),
            runtime=self.runtime,
            ort_opt=self.ort_opt,
            options=options,
            input_shapes={name: parse_shape(sizes) for name, _, sizes in shapes},
            limits={name: int(value) for name, value in limits.items()},
            rules=self.rules,
            survey=self.survey,
            infers_meta_arch_type=True if self.meta_arch else None,
        )

    def jobs(self, path: Path) -> "list[Job]":
        """For a command that works on one whole model."""
        from tidlcheck.workflow.jobs import jobs_for

        jobs = jobs_for(path, self.typed_config(), self.config or ())
        if len({job.model for job in jobs}) > 1:
            raise UsageError(f"{path} lists several models: name one, and give --config {path}")
        return [replace(job, config=replace(job.config, ends=None)) for job in jobs]

    def job(self, path: Path, *, may_be_later: bool = False) -> "Job":
        """The one job of a command that works for one target."""
        first, *others = jobs = self.jobs(path)
        if others:
            names = "; ".join(job.config.target(may_be_later=may_be_later).name for job in jobs)
            raise UsageError(
                f"the settings list several targets: choose one with --soc or --tidl ({names})"
            )
        return first

    def invocation(self, job: "Job", path: Path) -> "Invocation":
        """The flags as they were typed, for the job's model. `path` may be the TI config that named it."""
        from tidlcheck.workflow.invocation import Invocation

        flags = [("--config", str(path))] if path != job.model else []
        for name, value in vars(self).items():
            flag = "-O" if name == "option" else "--" + name.replace("_", "-")
            values = value if isinstance(value, list) else [value]
            flags += [(flag, str(item)) for item in values if item is not None]
        return Invocation(tuple(flags), settings_name_inputs="path" in job.config.inputs)

    def invocation_for_copy(self, job: "Job", path: Path, copy: Path) -> "Invocation":
        """The flags that give a new file the job's target. The settings may choose another by its name."""
        from tidlcheck.workflow.invocation import Invocation
        from tidlcheck.workflow.jobs import jobs_for

        typed = self.invocation(job, path)
        configs = [*(self.config or ()), *([path] if path != job.model else [])]
        of_copy = jobs_for(copy, self.typed_config(), configs)
        if [replace(each.config, ends=None) for each in of_copy] == [job.config]:
            return typed
        target = job.config.target()
        flags = [("--config", str(relative_path(file))) for file in job.config_files]
        flags += [*Invocation.of(target).target_flags, ("--ort-opt", target.ort_opt)]
        return replace(typed, target_flags=()).overridden(flags)


def _expand_wildcards(paths: list[Path]) -> list[Path]:
    """Expands `*.onnx`, which Windows' shells leave to the program, unless a file has that name."""
    expanded = []
    for path in paths:
        pattern = str(path).replace("[", "[[]")  # only * and ? are wildcards there
        matches = [] if os.path.lexists(path) or "\0" in pattern else glob.glob(pattern)  # noqa: PTH207
        expanded += [Path(match) for match in sorted(matches)] or [path]
    return expanded


def models_named_by(paths: list[Path]) -> list[Path]:
    """The files, with a folder standing for the models in it."""
    from tidlcheck.workflow.jobs import models_in

    return [
        file
        for path in _expand_wildcards(paths)
        for file in (models_in(path) if path.is_dir() else [path])
    ]


def _pair(flag: str, text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise UsageError(f"{flag} takes NAME=VALUE, not {text!r}")
    return name.strip(), value


TestInputs = Annotated[
    Path | None,
    flag(
        "--test-inputs PATH",
        "Frames to test on, which never calibrate. [default: some of --inputs]",
    ),
]
TextOrJson = Annotated[
    Literal["text", "json"],
    flag("--format", "The form of the output."),
]


@dataclass(frozen=True)
class InputArguments:
    inputs: Annotated[
        Path | None,
        flag("--inputs PATH", "Your own pictures or arrays: a folder, or a .npy or .npz file."),
    ] = None
    mean: Annotated[
        str | None, flag("--mean R,G,B", "A picture becomes (pixel - mean) * scale.")
    ] = None
    scale: Annotated[str | None, flag("--scale R,G,B", "See --mean.")] = None
    resize: Annotated[
        Resize | None, flag("--resize", "How a picture is fitted to the input. [default: stretch]")
    ] = None
    bgr: Annotated[bool | None, flag("--bgr/--rgb", "The order of the model's channels.")] = None
    white: Annotated[
        float | None,
        flag("--white N", "White in pictures of more than 8 bits, such as 1023.", min=1e-06),
    ] = None

    def flags(self, tests: Path | None = None) -> tuple[tuple[str, str], ...]:
        """As they were typed."""
        given = {**vars(self), "bgr": None, "test-inputs": tests}
        order = [] if self.bgr is None else [("--bgr" if self.bgr else "--rgb", "")]
        return (*((f"--{n}", str(v)) for n, v in given.items() if v is not None), *order)

    def sources(
        self, job: "Job", tests: Path | None = None, *, takes_noise: bool = False
    ) -> "Sources":
        """The flags win over a TI config, that over the settings, and those over the model's metadata."""
        from tidlcheck.model.frames.sets import FrameSource, Sources

        path = self.inputs or job.config.inputs.get("path")
        tests = tests or (None if self.inputs else job.config.inputs.get("test-path"))
        if path is None and takes_noise:
            raise UsageError(
                "give --inputs: TIDL calibrates on pictures or arrays like those that the model will see; "
                f"`--inputs {RANDOM_INPUTS}` is noise, for timing only"
            )
        preprocessing = self._preprocessing(job)
        if path is None and (preprocessing.is_on_command_line or tests):
            raise UsageError(
                "--mean, --scale, --resize, --bgr and --test-inputs go with the pictures of --inputs"
            )
        if path is None or (
            takes_noise and str(path).lower() == RANDOM_INPUTS and not path.exists()
        ):
            return Sources(None, None, preprocessing)
        test_source = FrameSource(tests, preprocessing) if tests else None
        return Sources(FrameSource(path, preprocessing), test_source, preprocessing)

    def _preprocessing(self, job: "Job") -> Preprocessing:
        from tidlcheck.model.metadata import metadata_of
        from tidlcheck.pipeline import errors_named_after

        said = {name: value for name, value in vars(self).items() if value not in (None, "")}
        said |= {n: numbers_in(said[n], f"--{n}") for n in ("mean", "scale") if n in said}
        with errors_named_after(job.model):
            of_model = metadata_of(job.model).preprocessing
        beneath = job.config.preprocessing or of_model.with_said(job.config.inputs)
        is_typed = bool(said.keys() - {"inputs", "white"})
        return replace(beneath.with_said(said), is_on_command_line=is_typed)


_GROUPS: dict[str, type] = {"target": TargetArguments, "given": InputArguments}


def with_shared_flags(command: Callable[..., int]) -> Callable[..., int]:
    """Gives a command the shared options, in place of its parameters `target` and `given`."""
    own = inspect.signature(command).parameters
    groups = {n: inspect.signature(kind).parameters for n, kind in _GROUPS.items() if n in own}
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, each in own.items()
        for parameter in (groups[name].values() if name in groups else [each])
    ]

    @functools.wraps(command)
    def gathered(**values: Any) -> int:
        for name, shared in groups.items():
            values[name] = _GROUPS[name](**{each: values.pop(each) for each in shared})
        return command(**values)

    vars(gathered)["__signature__"] = inspect.Signature(parameters)
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered
