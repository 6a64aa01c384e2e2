"""A specification: the tables of one version of a family."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from handlespec.core import limits
from handlespec.core.caller import BUFFER, CALLER, COMMON_OPS, END
from handlespec.core.calls import Call, Op, Param
from handlespec.core.context import NO_OBJECT, Firing, Unwind
from handlespec.core.errors import InputError, located, unknown
from handlespec.core.family import Family
from handlespec.core.outcomes import CLEAN, LEAK, UNSUPPORTED, Pointer, Read, is_failure
from handlespec.core.step import Step
from handlespec.core.table import ABSENT, DEFINED, DESTROYED, MISUSE, UNBORN, UNDEFINED, Row, Table
from handlespec.core.values import BASIC_DTYPES, DTYPE, Space, Type, space_of
from handlespec.core.world import LIVE, Draft, Memo, Memory, World, commit

#: Stands for a row where no table need say that a call is undefined.
BAD_ARGUMENT = "caller.bad-argument"


@lru_cache(maxsize=1 << 12)
def _destroy(key: str) -> Call:
    # An operation of its own, since not every object has a name that a trace could write.
    return Op("destroy", (Param("last", Type(str, boundaries=[key]), keyed=True),), on=key).read(
        [f"last={key}"]
    )


def _refuse_unknown_operations(table: Table, family: Family) -> None:
    for row in table.rows:
        if row.op not in family.ops and row.op not in table.internal:
            mistake = unknown(f"{family.name} operation", row.op, family.ops)
            remedy = "Declare it with Op or, if only other rows send it, list it in internal="
            raise InputError(f"row {table.labels[row]}: {mistake}. {remedy}")


def _has_bad_argument(call: Call, firing: Firing) -> bool:
    if call.op.undefined_if and call.op.undefined_if(call.args):
        return True
    if not (address := call.address):
        return False
    if address.space in (Space.SHOWN, Space.REFERENCE):
        return True  # Had anything shown that place, it would have been resolved to a block.
    # Only the caller can reach the bytes of a dma-buf without saying that it is one.
    space = firing.get(address.base).space
    declared = call.op in COMMON_OPS or str(call.args.get("source")).startswith(space)
    return space != "host" and not declared


@dataclass(frozen=True, eq=False)
class Spec:
    name: str
    family: Family
    #: `end` destroys objects table by table, in this order. Those of the caller go without saying.
    tables: Sequence[Table]
    summary: str = ""
    dtypes: tuple[str, ...] = BASIC_DTYPES

    def __post_init__(self) -> None:
        with located(f"specification {self.name}"):
            self._check()
        if not any(param.type is DTYPE for op in self.family.own_ops for param in op.params):
            object.__setattr__(self, "dtypes", ())
        named = {table.name for table in self.tables}
        common = (table for table in (BUFFER, CALLER) if table.name not in named)
        object.__setattr__(self, "tables", (*self.tables, *common))

    def _check(self) -> None:
        if not isinstance(self.family, Family):
            raise InputError(
                f"{self.family!r} is not a Family; family_named() gives a built-in one"
            )
        if not isinstance(self.tables, list | tuple):
            raise InputError("give its tables as a list")
        for dtype in self.dtypes:
            DTYPE.read(dtype)
        ops = self.family.ops
        letters = {letter for op in ops.values() for p in op.params for letter in p.type.letters}
        owners = letters | {op.on for op in ops.values()}
        prefixes: dict[str, str] = {}
        for table in self.tables:
            if not isinstance(table, Table):
                raise InputError(f"{table!r} is not a Table")
            if table.prefix in prefixes:
                both = f"tables {prefixes[table.prefix]} and {table.name}"
                raise InputError(f"{both} have the same prefix, {table.prefix!r}")
            prefixes[table.prefix] = table.name
            # The objects of any other table have no names, so other rows send all of its calls.
            if table.prefix in letters:
                _refuse_unknown_operations(table, self.family)
        if not owners & prefixes.keys():
            raise InputError(
                f"no table has a prefix that a call can name: {', '.join(sorted(letters))}"
            )

    def __getitem__(self, name: str) -> Table:
        for table in self.tables:
            if table.name == name:
                return table
        raise unknown(f"{self.name} table", name, (table.name for table in self.tables))

    def derive(
        self,
        name: str,
        *tables: Table,
        summary: str = "",
        dtypes: tuple[str, ...] = (),
        ops: Sequence[Op] = (),
    ) -> Spec:
        """A new version, with `tables` in place of their namesakes, and `ops` added."""
        if not isinstance(ops, list | tuple):
            raise InputError(f"specification {name}: ops= takes a list")
        family = self.family.extended(*ops) if ops else self.family
        merged = {table.name: table for table in (*self.tables, *tables)}
        spec = Spec(name, family, tuple(merged.values()), summary, dtypes or self.dtypes)
        for op in ops:
            if op.name not in spec.ops:
                raise InputError(f"specification {name}: no table has a row for {op.name!r}")
        return spec

    @cached_property
    def rows(self) -> dict[str, Row]:
        return {label: row for table in self.tables for row, label in table.labels.items()}

    def rows_to_reach(self, misuse: bool) -> dict[str, Row]:
        """Those that a search is allowed to fire, and could with any driver."""
        params = (param for op in self.family.own_ops for param in op.params)
        uses_buffers = any(param.type.kind == "address" for param in params)
        left_out = {op.name for op in COMMON_OPS if op.needs or not uses_buffers}
        most = MISUSE if misuse else DEFINED
        return {
            name: row
            for name, row in self.rows.items()
            if row.status <= most and row.op not in left_out
        }

    @cached_property
    def ops(self) -> tuple[str, ...]:
        """The family's own operations that this version has."""
        in_rows = {op for table in self.tables for op in table.ops}
        return tuple(op.name for op in self.family.own_ops if op.name in in_rows)

    @cached_property
    def probes_of(self) -> Callable[[str], list[Call]]:
        """Those of the family's probes that this version has, and whose rows change nothing."""
        return lru_cache(1 << 13)(
            lambda name: [*filter(self._only_looks, self.family.probes_of(name))]
        )

    def _only_looks(self, call: Call) -> bool:
        table = self._by_prefix.get(call.subject.rstrip("0123456789"))
        return table is not None and call.op.name in table.queries

    @cached_property
    def predict(self) -> Memo[Call, Step]:
        """The step that any call but `end` takes in a world, and the records that it writes."""
        return Memo(self._fire, weigh=lambda call: 1 + len(call.text) // 500)

    def step(self, world: World, call: Call) -> Step:
        """Makes a call, changing `world`."""
        if call.op is END.op:
            return self._end(world)
        step, writes = self.predict(world, call)
        if writes:
            commit(world, writes)
        return step

    def teardown(self, keys: Iterable[str]) -> Iterator[Call]:
        """The calls by which `end` destroys these objects, given oldest first."""
        newest_first = list(keys)[::-1]
        for table in self.tables:
            if "destroy" in table.ops:
                for key in newest_first:
                    if key.rstrip("0123456789") == table.prefix:
                        yield _destroy(key)

    def _end(self, world: World) -> Step:
        rows: list[str] = []
        status = DEFINED
        for call in self.teardown(world):
            if world[call.subject].state == DESTROYED:
                continue
            step = self.step(world, call)
            rows += step.rows
            status = max(status, step.status)
            if is_failure(step.outcome) or status >= UNDEFINED:
                return Step(END, step.outcome, status, step.rows)
        blocks = (record for key, record in world.items() if space_of(key) is Space.BLOCK)
        held = any(isinstance(block, Memory) and block.state == LIVE for block in blocks)
        return Step(END, LEAK if held else CLEAN, status, tuple(dict.fromkeys(rows)))

    @cached_property
    def _by_prefix(self) -> dict[str, Table]:
        return {table.prefix: table for table in self.tables}

    def _fire(self, draft: Draft, call: Call) -> Step:
        table = self._by_prefix.get(call.subject.rstrip("0123456789"))
        dtype = call.args.get("dtype")
        if not table or call.op.name not in table.ops or (dtype and dtype not in self.dtypes):
            return Step(call, UNSUPPORTED, ABSENT, ())
        firing = Firing(self._by_prefix, draft)
        try:
            for name in call.names[call.subject in call.names[:1] :]:
                if firing.get(name).state in (UNBORN, DESTROYED):
                    firing.note(NO_OBJECT, UNDEFINED)
            if (call.address or call.op.undefined_if) and _has_bad_argument(call, firing):
                firing.note(BAD_ARGUMENT, UNDEFINED)
            outcome = firing.send(table, call.subject, call.op.name, call.args)
            if type(outcome) is Read and outcome.size >= limits.MOVED_BYTES:
                firing.note(next(iter(firing.rows)), UNDEFINED)  # No reply could hold it.
        except Unwind as unwind:
            outcome = UNSUPPORTED if firing.status == ABSENT else unwind.outcome
        except Exception as error:
            blamed = f"{self.name}: {firing.culprit}"
            raise InputError(f"{blamed} failed on '{call}': {error!r}") from error
        if not isinstance(outcome, (str, Pointer, Read)):
            raise InputError(
                f"{self.name}: row {next(iter(firing.rows))} gives {outcome!r}, no outcome"
            )
        if firing.status >= UNDEFINED:
            draft.writes.clear()
        return Step(call, outcome, firing.status, tuple(firing.rows), tuple(firing.events))
