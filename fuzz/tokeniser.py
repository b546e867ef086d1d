"""Text files of sessions, against `str.split`. Two bytes of options come before the text."""

import re
import zlib

from i2v import InputError
from i2v.corpus import text

SEPARATORS = " ,\t|\x1f"
THREADED_BYTES = 200_000  # a thread takes no less than 64 kB


def seeds(_):
    plain = "\ufefftent stove,a-key-of-over-eleven-bytes\r\n\n007\t\xe9\xa0x\u2003y|z\u3000\rlast".encode()
    yield from (bytes([options, 7]) + plain for options in range(10))
    yield from (b"\0\xff" + plain * times for times in range(1, 40))
    yield b"\0\x40" + " ".join(map(str, range(300))).encode()


def expected(content, separator, keep_empty):
    """None for what must be refused."""
    try:
        lines = re.split("\r\n|\r|\n", content.decode().removeprefix("\ufeff"))
    except UnicodeDecodeError:
        return None
    if b"\0" in content:
        return None
    fields = [
        line.split(None if separator == " " else separator) for line in lines[: -1 if not lines[-1] else None]
    ]
    sessions = [[key for field in line if (key := field.strip())] for line in fields]
    return [session for session in sessions if session or keep_empty]


def check(data, folder):
    if len(data) < 3:
        return
    separator, keep_empty, content = SEPARATORS[data[0] // 2 % 5], bool(data[0] % 2), data[2:]
    text.BLOCK_BYTES = 3 + data[1] + len(content) // 16
    if data[1] == 0xFF and len(content) > 40 and zlib.crc32(data) % 16 == 0:  # these are slow
        content, text.BLOCK_BYTES = content * (THREADED_BYTES // len(content)), THREADED_BYTES
    (path := folder / "sessions.txt").write_bytes(content)
    wanted = expected(content, separator, keep_empty)
    try:
        sessions = text.tokenise_files([path], separator, workers=4, keep_empty=keep_empty)
    except InputError:
        assert wanted is None
        return
    assert list(sessions) == wanted
    assert sessions.keys.tolist() == list(dict.fromkeys(key for session in wanted for key in session))
