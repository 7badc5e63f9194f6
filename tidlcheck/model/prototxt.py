"""Meta-architecture files: the prototxt that names a detector's heads."""

import codecs
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_encoding,
    text_format,
)

from tidlcheck.base.files import read_bytes
from tidlcheck.base.words import first_line
from tidlcheck.errors import UsageError
from tidlcheck.targets.rule_files import rule_file, table

_Field = descriptor_pb2.FieldDescriptorProto
_LABELS = {"*": _Field.LABEL_REPEATED, "!": _Field.LABEL_REQUIRED}
_TOKEN = re.compile(
    r"""\#.*|(["'])(?P<string>(?:\\.|(?!\1)[^\\\n])*)\1|(?P<minus>-[ \t]+)"""
    r"|(?P<number>[+.\d](?:[eE][+-]|[\w.])*|(?:inf|infinity|nan)f\b)|\w+",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"0x[\da-f]+|0[0-7]+|((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d+)?f?", re.IGNORECASE | re.ASCII
)
_ESCAPES = re.compile(
    r"""([^\\]|\\([abfnrtv\\?'"0-7]|[xX][\da-fA-F]|u[\da-fA-F]{4}|U[\da-fA-F]{8}))*"""
)
_STEPS = ("step", "step_h", "step_w")


FRAMEWORK = "MMDetection"  # it makes the layer give boxes with scores, and classes


class PrototxtSyntaxError(Exception):
    """TIDL would not parse the file."""


class MetaArch(NamedTuple):
    heads: tuple[str, ...] = ()
    outputs: tuple[tuple[str, ...], ...] = ()  # of each section whose count TIDL checks
    first_output: str | None = None
    missing_fields: tuple[str, ...] = ()  # optional to the parser, but not to the import
    channels: tuple[tuple[str, int, str], ...] = ()  # a head, the channels implied, and by what
    has_byte_order_mark: bool = False
    framework: str = ""
    has_key_points: bool = False
    binned_heads: tuple[str, ...] = ()  # those that type 8 would read as distributions


def new_message(name: str = "TIDLMetaArch") -> Any:
    return message_factory.GetMessageClass(_schema().FindMessageTypeByName(name))()


def parse_meta_arch(data: bytes) -> MetaArch:
    file = _parse(data, "TIDLMetaArch")
    heads: list[str] = []
    for ssd in file.caffe_ssd:
        heads += (*ssd.box_input, *ssd.class_input)
    for net in file.centernet:
        heads += (head.name for head in (*net.box_input, *net.class_input, *net.reg_input))
    for net in file.tidl_retinanet:
        heads += _paired(net)
    for yolo in file.tidl_yolo:
        heads += (head.input for head in yolo.yolo_param)
    for net in file.tidl_3dod:
        heads += (*net.box_input, *net.class_input, *net.dir_input)
    for net in file.tidl_bevformer:
        heads += (head.name for head in (*net.box_input, *net.class_input))
    kinds = file.caffe_ssd, file.centernet, file.tidl_retinanet, file.tidl_yolo, file.tidl_3dod
    counted = [section for sections in kinds for section in sections]
    plain = (*file.caffe_ssd, *file.tidl_retinanet, *file.tidl_yolo)
    return MetaArch(
        heads=tuple(dict.fromkeys(heads)),
        outputs=tuple(tuple(section.output) for section in counted),
        first_output=next((n for s in (*counted, *file.tidl_bevformer) for n in s.output), None),
        missing_fields=_missing_fields(file),
        channels=_implied_channels(file),
        framework=next((section.framework for section in plain if section.framework), ""),
        has_key_points=any(section.detection_output_param.num_keypoint for section in plain),
        binned_heads=tuple(
            name for ssd in file.caffe_ssd if _has_distances(ssd) for name in ssd.box_input
        ),
        has_byte_order_mark=data.startswith(codecs.BOM_UTF8),
    )


def implied_type(path: Path) -> int | None:
    """The meta_arch_type that goes with the file; None if several may, or it cannot be read."""
    try:
        file = _parse(read_bytes(path), "TIDLMetaArch")
    except (UsageError, PrototxtSyntaxError):  # the check reports those
        return None
    codes = _schema().FindEnumTypeByName("TIDLBoxCodeType").values_by_number
    types = set()
    for name, by_code in table("prototxt-types").items():
        for section in getattr(file, name):
            output = getattr(section, "detection_output_param", None)
            code = codes[output.code_type].name if output else ""
            types.add(by_code.get(code, by_code.get("other")))
    return types.pop() if len(types) == 1 else None


def parse_pipeline(data: bytes) -> MetaArch:
    """Parses TensorFlow's SSD config. TI's copy of its schema is not known, so fields go unchecked."""
    try:
        _parse(data, "Pipeline")
    except PrototxtSyntaxError as error:
        if '"Pipeline" has no field' in str(error):
            raise
    ssd = _parse(data, "Pipeline", allow_unknown_field=True).model.ssd
    return MetaArch(heads=_paired(ssd), has_byte_order_mark=data.startswith(codecs.BOM_UTF8))


def _parse(data: bytes, name: str, *, allow_unknown_field: bool = False) -> Any:
    message = new_message(name)
    try:
        text = _TOKEN.sub(_as_tidl_reads, data.decode("utf-8-sig", errors="replace"))
        text_format.Parse(text, message, allow_unknown_field=allow_unknown_field)
    except (text_format.ParseError, ValueError, RecursionError) as error:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise PrototxtSyntaxError("it is saved as UTF-16, and TIDL reads UTF-8") from error
        raise PrototxtSyntaxError(
            re.sub(r"^(\d+):\d+ : ", r"line \1: ", first_line(error))
        ) from error
    if not message.IsInitialized():
        raise PrototxtSyntaxError(f"it lacks {', '.join(message.FindInitializationErrors())}")
    return message


def _as_tidl_reads(token: re.Match[str]) -> str:
    """Respells numbers and escapes, so that Python's parser reads them as TIDL's C++ one does."""
    number, string = token["number"], token["string"]
    if (number and not _NUMBER.fullmatch(number)) or (string and not _ESCAPES.fullmatch(string)):
        line = token.string.count("\n", 0, token.start()) + 1
        raise ValueError(f"line {line}: {token[0]} is no valid {'number' if number else 'string'}")
    if string and "\\" in string:  # it takes bytes that are not UTF-8
        value = text_encoding.CUnescape(string).decode(errors="replace")
        return f'"{text_encoding.CEscape(value.encode(), as_utf8=False)}"'
    return "-" if token["minus"] else token[0]


def _paired(section: Any) -> tuple[str, ...]:
    boxes = section.box_input
    classes = section.class_input
    return (*boxes, *classes) if len(boxes) == len(classes) else ()


def _missing_fields(file: Any) -> tuple[str, ...]:
    missing = []
    for ssd in file.caffe_ssd:
        missing += [name for name in ("in_width", "in_height") if not ssd.HasField(name)]
        if not all(any(map(box.HasField, _STEPS)) for box in ssd.prior_box_param):
            missing.append("a step in each prior_box_param")
    return tuple(dict.fromkeys(missing))


def _has_distances(ssd: Any) -> bool:
    kinds = _schema().FindEnumTypeByName("TIDLBoxCodeType").values_by_number
    return bool(kinds[ssd.detection_output_param.code_type].name == "CODE_TYPE_DIST2BBOX")


def _implied_channels(file: Any) -> tuple[tuple[str, int, str], ...]:
    """The channels that each head must have, unless key points or poses add their own."""
    implied = []
    for yolo in file.tidl_yolo:
        output = yolo.detection_output_param
        has_poses = output.sub_code_type or output.HasField("camera_intrinsic_params")
        plain = not (output.num_keypoint or has_poses)
        for head in yolo.yolo_param if plain and output.num_classes else ():
            anchors = len(head.anchor_width)
            why = f"{anchors} anchors and {output.num_classes} classes"
            implied += [(head.input, anchors * (5 + output.num_classes), why)] if anchors else []
    for ssd in file.caffe_ssd:
        output = ssd.detection_output_param
        if _has_distances(ssd) and output.num_classes:
            why = f"{output.num_classes} classes"
            implied += [(head, output.num_classes, why) for head in ssd.class_input]
    return tuple(implied)


@cache
def _schema() -> Any:
    schema = rule_file("meta_arch.toml")
    file = descriptor_pb2.FileDescriptorProto(name="meta_arch.proto", syntax="proto2")
    for name, values in schema["enum"].items():
        enum = file.enum_type.add(name=name)
        for value, number in values.items():
            enum.value.add(name=value, number=number)
    for name, fields in schema["message"].items():
        message = file.message_type.add(name=name)
        for number, (field_name, form) in enumerate(fields.items(), start=1):
            kind = form.rstrip("*!")
            label = _LABELS.get(form[-1], _Field.LABEL_OPTIONAL)
            field = message.field.add(name=field_name, number=number, label=label)
            if kind.islower():
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
            else:
                field.type = _Field.TYPE_ENUM if kind in schema["enum"] else _Field.TYPE_MESSAGE
                field.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool
