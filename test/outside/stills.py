"""Reads crash files and backtraces."""
from collections import namedtuple

from support import formats
from support.paths import CACHE

from .recordings import Journal, read

STOP = 18
AT_STACK_END = 8
Stop = namedtuple("Stop", "process cause flags tid signal code address sender threads skipped")


class Still(Journal):
    def __init__(self, path):
        super().__init__(path)
        self.path = path
        self.stop = Stop(*formats.fields(self.payloads(STOP)[0], len(Stop._fields)))
        self.names = {}
        for payload in self.payloads(formats.THREAD):
            tid, at = formats.read_varint(payload, 1)
            self.names[tid] = payload[at + 1 :].decode()

    def labels(self, name):
        """Those of the thread with this name."""
        texts = {number: text.decode() for number, text in formats.texts(self.data).items()}
        sample = next(each for each in self.samples if self.names[each.tid] == name)
        pairs = sample.parts.get(formats.LABELS, [])
        return {texts[key]: texts[value // 2] for key, value in zip(pairs[::2], pairs[1::2])}

    def stacks(self, board, *binaries):
        binaries += (CACHE / "musl/lib/ld-musl-armhf.so.1",)
        return read(board, *(word for each in binaries for word in ("--add_lib", each)), self.path)
