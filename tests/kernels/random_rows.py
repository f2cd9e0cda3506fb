"""Random kernels on a few long rows, which the compiler folds or cuts into strips."""

import random

FLOATS = ["bf16", "bf16", "f16", "f32", "e4m3"]
LENGTHS = [256, 576, 1000, 1024, 1536, 2050, 3001, 4096, 5120, 8191, 12288, 20000, 33000, 40961]
MOST_ELEMENTS = 70_000  # of a tile, so that the emulator is quick

ELEMENTWISE = [
    "{wide} + {any}",
    "{wide} * tanh({any})",
    "max({wide}, {any})",
    "{wide} * sigmoid({any}) - 0.25",
    "where({mask}, {wide}, {any})",
    "where({mask}, {wide}, 0)",
    "{wide} + ({mask})",
]
REDUCTIONS = [
    "rowsum({wide}) / WIDTH",
    "rowmax({wide})",
    "rowmin({wide} + 8) - 8",
    "rowmax(-1 - abs({wide}))",
    "rsqrt(rowsum({wide} * {wide}) / WIDTH + 1)",
    "rowsum({mask}) / WIDTH",
]
DOWN_COLUMNS = [
    "colsum({wide})",
    "colsum({wide} * tanh({any})) / 4",
    "colmax({wide})",
    "colmin({wide}) - rowmax(colmax({wide}))",
]
ACROSS_COLUMNS = [
    "rowcumsum({wide}) / WIDTH",
    "interleave({wide}[:, 1::2], -{wide}[:, 0::2])",
    "interleave({wide}[:, :WIDTH // 2], {wide}[:, WIDTH // 2:])",
]
MOST_SCANNED = 8192
ONLINE_SOFTMAX = [
    "s: where(({2}) or t * WIDTH + cols(WIDTH) == 5, {0}, -inf)",
    "m: max(prev(m), rowmax(s))",
    "total: prev(total) * exp((prev(m) - m) * 0.5) + rowsum(exp(s * 0.5 - m * 0.5) * {1})",
]
TOTALS = [
    ("total: 0", ["total: prev(total) + rowsum({0})"]),
    ("total: 0", ["total: max(prev(total), rowmax({0}))"]),
    ("total: 0, m: -inf", ONLINE_SOFTMAX),
    ("total: 0, m: -1e30", ONLINE_SOFTMAX),
]


class Rows:
    """With a loop, a tile is one strip of a row whose length is a size."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.rows = rng.choice([1, 1, 1, 2, 3, 4, 8, 8, 16])
        self.has_loop = rng.random() < 0.3
        most = 16384 if self.has_loop else MOST_ELEMENTS
        self.width = rng.choice([length for length in LENGTHS if length * self.rows <= most])
        self.left = "t * WIDTH" if self.has_loop else "0"
        self.tensors: list[str] = []
        self.lines: list[str] = []
        self.wide: list[str] = []
        self.columns: list[str] = []  # with a value for each row

    def tensor(self, kind: str, shape: str, tile: str) -> str:
        name = f"T{len(self.tensors)}"
        self.tensors.append(f"  {name}: {{type: {kind}, shape: [{shape}], tile: [{tile}]}}")
        return name

    def line(self, text: str) -> str:
        name = f"x{len(self.lines)}"
        self.lines.append(f"{name}: {text}")
        return name

    def along(self) -> tuple[str, str]:
        """A row's extent, and an index into it."""
        whole = "N" if self.has_loop else "WIDTH"
        shift = self.rng.choice([0, 0, 0, 0, 8, -8, 3, -1])
        extent = self.rng.choice([whole] * 3 + [f"{whole} + 16", f"{whole} + 5", "N"])
        end = self.rng.choice([""] * 5 + [":LIMIT"])
        return extent, f"{self.left} + {shift}{end}"

    def matrix(self, kind: str) -> str:
        extent, index = self.along()
        return f"{self.tensor(kind, f'M, {extent}', 'BM, WIDTH')}[i * BM, {index}]"

    def vector(self, kind: str) -> str:
        extent, index = self.along()
        return f"{self.tensor(kind, extent, 'WIDTH')}[{index}]"

    def of_each_row(self, kind: str) -> str:
        if self.rng.random() < 0.5:
            return f"{self.tensor(kind, 'M', 'BM')}[i * BM]"
        return f"{self.tensor(kind, '2, M', '1, BM')}[1, i * BM]"

    def mask(self) -> str:
        column = f"{self.left} + cols(WIDTH)"
        forms = [f"{column} < LIMIT", f"{column} >= 300", f"({column}) % 3 == 0", f"{column} > 97 * rows(BM)"]
        return self.rng.choice(forms)

    def operand(self) -> str:
        makers = [
            lambda: self.rng.choice(self.wide),
            lambda: self.rng.choice(self.columns or self.wide),
            lambda: self.columns[-1] if self.columns else "0.5",
            lambda: f"load({self.vector(self.rng.choice(FLOATS[:3]))})",
            lambda: f"load({self.of_each_row('f32')}).T",
        ]
        return self.rng.choices(makers, [2, 2, 4, 1, 1])[0]()

    def filled(self, form: str) -> str:
        any_operand = self.operand() if "{any}" in form else ""
        return form.format(wide=self.rng.choice(self.wide[-2:]), any=any_operand, mask=self.mask())

    def compute(self) -> None:
        for _ in range(self.rng.choice([1, 2, 3])):
            if self.rng.random() < 0.7:
                self.columns.append(self.line(self.filled(self.rng.choice(REDUCTIONS)) + " + 0 * rows(BM)"))
            self.wide.append(self.line(self.filled(self.rng.choice(ELEMENTWISE))))

    def write_rows(self, source: str) -> None:
        places = [source, self.matrix(self.rng.choice(FLOATS))]
        can_update = not self.has_loop and self.rows * self.width <= 16384
        self.line(f"store({places[not can_update or self.rng.random() < 0.7]}, {self.wide[-1]})")
        if self.rng.random() < 0.15:
            self.line(f"add_to({self.matrix('f32')}, {self.rng.choice(self.wide)})")

    def loop(self, source: str) -> list[str]:
        if self.rng.random() < 0.5:
            self.write_rows(source)
        inits, total = self.rng.choice(TOTALS)
        ops = [*self.lines, *(line.format(self.wide[-1], self.wide[0], self.mask()) for line in total)]
        head = ["loop:", "  index: t", "  to: cdiv(N, WIDTH)", f"  init: {{{inits}}}", "  ops:"]
        end = ["after:", f"  out: store({self.of_each_row('f32')}, total.T)"]
        return [*head, *(f"    {op}" for op in ops), *end]

    def after(self, source: str) -> list[str]:
        self.write_rows(source)
        if self.columns and self.rng.random() < 0.5:
            self.line(f"store({self.of_each_row('f32')}, {self.rng.choice(self.columns)}.T)")
        if self.rng.random() < 0.15:
            self.line(f"store({self.of_each_row('i32')}, rowargmax(x0).T)")
        return ["after:", *(f"  {line}" for line in self.lines)]

    def text(self, name: str) -> str:
        source = self.matrix(self.rng.choice(FLOATS))
        self.wide.append(self.line(f"f32(load({source}))"))
        self.compute()
        body = self.loop(source) if self.has_loop else self.after(source)
        length = int(self.width * self.rng.choice([0.4, 1, 1, 2, 3.3] if self.has_loop else [0.6, 1, 1.1]))
        sizes = f"M: {self.rng.randrange(1, 3 * self.rows + 1)}, N: {length}"
        head = [f"name: {name}", f"params: {{BM: {self.rows}, WIDTH: {self.width}}}"]
        head += [f"sizes: {{{sizes}, LIMIT: {self.rng.randrange(self.width // 2, 2 * self.width)}}}"]
        return "\n".join([*head, "tensors:", *self.tensors, 'grid: {i: "cdiv(M, BM)"}', *body, ""])


class CrossingRows(Rows):
    """The rows may also be gathered and scattered, reduced down their columns, scanned and interleaved."""

    def gathered(self, kind: str, rows: str) -> str:
        extent, index = self.along()
        return f"{self.tensor(kind, f'M + 3, {extent}', 'BM, WIDTH')}[{rows}, {index}]"

    def operand(self) -> str:
        if self.rng.random() < 0.6:
            return super().operand()
        table = f"load({self.of_each_row('i32')}).T"
        rows = self.rng.choice([f"{table} % M", f"{table} % (M + 6) - 1", "(i + 5 * rows(BM)) % M"])
        return f"load({self.gathered(self.rng.choice(FLOATS), rows)})"

    def crossing(self) -> str:
        wide = self.rng.choice(self.wide)
        if self.rows > 1:
            return self.rng.choice(DOWN_COLUMNS).format(wide=wide, any=self.operand())
        forms = ACROSS_COLUMNS[: 1 if self.width % 2 else None] if self.width <= MOST_SCANNED else ["{wide}"]
        return self.rng.choice(forms).format(wide=wide)

    def write_rows(self, source: str) -> None:
        extent, index = self.along()
        totals = self.tensor("f32", f"M, {extent}", "WIDTH")
        self.line(f"store({totals}[i, {index}], {self.crossing()})")
        if self.rng.random() < 0.3:
            backwards = "M - i * BM - rows(BM)"
            self.line(f"store({self.gathered(self.rng.choice(FLOATS), backwards)}, {self.wide[-1]})")
        if self.rng.random() < 0.5:
            self.line(f"store({self.matrix(self.rng.choice(FLOATS))}, {self.wide[-1]})")
