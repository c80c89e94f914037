"""Where a loop keeps a carry's value in each round, for a reverse derivative to recall."""

from lagrange_envs.compiler.backends.numba.assembly import Assembly, Value, constant

ENTRY = 8
"""Bytes for each lane in each round."""


class Tape:
    """On the heap, as a loop may run thousands of rounds. It must be made at the function's start."""

    def __init__(self, code: Assembly, element: str, lanes: int | None) -> None:
        self._code, self._element, self._lanes = code, element, lanes
        self._stored = "i8" if element == "i1" else element
        self._round = ENTRY * (lanes or 1)
        self._memory, self._capacity = code.stack(8), code.stack(8)
        code.store(self._memory, Value("ptr", None, "null"))
        code.store(self._capacity, constant(0))

    def write(self, index: Value, value: Value) -> None:
        code = self._code
        with code.only_if(code.binary("icmp sge", index, code.load(self._capacity, "i64")), likely=False):
            capacity = code.binary("add", code.binary("mul", index, 2), 16)
            size = code.binary("mul", capacity, self._round)
            code.store(self._memory, code.call("realloc", "ptr", None, code.load(self._memory, "ptr"), size))
            code.store(self._capacity, capacity)
        place = code.offset(code.load(self._memory, "ptr"), index, self._round)
        code.store(place, code.cast("zext", value, self._stored))

    def read(self, index: Value) -> Value:
        """Each lane from its own round."""
        code = self._code
        memory, entries = code.load(self._memory, "ptr"), []
        for lane in range(self._lanes or 1):
            place = code.offset(memory, code.lane(index, lane), self._round)
            entry = code.compute("ptr", None, f"getelementptr {self._stored}, {place}, i64 {lane}")
            entries.append(code.load(entry, self._stored))
        return code.cast("trunc", code.vector(entries) if self._lanes else entries[0], self._element)

    def free(self) -> None:
        self._code.call("free", "void", None, self._code.load(self._memory, "ptr"))
