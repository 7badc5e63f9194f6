"""Ways to damage a file. Each takes its bytes and a seeded Random, and gives new bytes."""

import re
import struct

import onnx
from google.protobuf.descriptor import FieldDescriptor

EDGES = (0, 1, -1, 2, 3, -5, 127, 255, 65536, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63))
FLOATS = (0.0, -1.0, 0.5, 1e-30, 1e30, float("inf"), float("nan"))
WORDS = (
    *(str(number) for number in (*EDGES, *FLOATS, "9" * 5000, "1e999", "0x10", "1_0", "²")),
    *("true", "null", "~", "[]", "{}", '""', "[[1]]", '["a", 1]', "{a = 1}", "2026-01-01", "*a"),
    *('"\\u0000"', '"\\ud800"', '"../x"', '"/"', '"["', "[" * 5000, "\n", "\x00", "!!set {a}"),
    '"' + "n" * 5000 + '"',
)
_TOKEN = re.compile(r'"[^"\n]*"|[\w.-]+|\S')


def damage_bytes(data, random):
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 4))):
        place, way = random.randrange(len(data) + 1), random.randrange(12)
        if way == 0:
            del data[place:]
        elif way == 1:
            del data[place : place + random.randrange(1, 16)]
        elif way == 2:
            data[place:place] = data[random.randrange(len(data) + 1) :][: random.randrange(64)]
        elif way < 7:  # a flatbuffer's offsets and lengths are aligned words
            place -= place % 4
            data[place : place + 4] = struct.pack("<I", random.choice(EDGES) % 2**32)
        else:
            data[place : place + 1] = [random.randrange(random.choice((8, 256)))]
    return bytes(data)


def damage_text(data, random):
    if random.random() < 0.15:
        return damage_bytes(data, random)
    text = data.decode()
    for _ in range(random.choice((1, 1, 2))):
        lines, tokens = text.splitlines(keepends=True), list(_TOKEN.finditer(text))
        if not tokens:
            break
        if random.random() < 0.25:
            lines[random.randrange(len(lines))] = random.choice(("", random.choice(lines)))
            text = "".join(lines)
            continue
        # Mostly a value, since a damaged key or bracket ends the reading at once.
        values = [t for t in tokens if text[: t.start()].rstrip()[-1:] in ":=[,"] or tokens
        token = random.choice(values if random.random() < 0.8 else tokens)
        word = random.choice(WORDS) if random.random() < 0.7 else random.choice(tokens)[0]
        text = text[: token.start()] + word + text[token.end() :]
    return text.encode()


def damage_fields(data, random):
    """An ONNX file that still parses, and so reaches the rules."""
    model = onnx.ModelProto.FromString(data)
    for _ in range(random.choice((1, 1, 2, 3))):
        places = list(_fields(model))
        message, field, value = random.choice(places)
        repeated = not isinstance(value, str | bytes) and hasattr(value, "__len__")
        is_message = field.type == FieldDescriptor.TYPE_MESSAGE
        if not repeated:
            if is_message or random.random() < 0.15:
                message.ClearField(field.name)
            else:
                setattr(message, field.name, _another(field, value, places, random))
        elif random.random() < 0.25:
            del value[random.randrange(len(value))]
        elif is_message or random.random() < 0.25:
            value.append(random.choice(value))
        else:
            value[random.randrange(len(value))] = _another(field, value[0], places, random)
    return model.SerializeToString()


def _fields(message):
    for field, value in message.ListFields():
        yield message, field, value
        if field.type == FieldDescriptor.TYPE_MESSAGE:
            for child in value if hasattr(value, "__len__") else [value]:
                yield from _fields(child)


def _another(field, value, places, random):
    if field.enum_type:
        return random.choice(field.enum_type.values).number
    if field.name == "op_type":
        return random.choice(sorted({schema.name for schema in onnx.defs.get_all_schemas()}))
    if field.name == "raw_data" and len(value) >= 8:
        place = random.randrange(len(value) // 8) * 8
        return value[:place] + struct.pack("<q", random.choice(EDGES)) + value[place + 8 :]
    if isinstance(value, bytes):
        return damage_bytes(value, random)
    if isinstance(value, str):
        return random.choice(["", *(other for *_, other in places if isinstance(other, str))])
    if isinstance(value, float):
        return random.choice(FLOATS)
    if field.type == FieldDescriptor.TYPE_INT64:
        return random.choice(EDGES)
    return random.randrange(30)
