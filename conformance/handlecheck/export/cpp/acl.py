"""The allocator and aux families as calls on Compute Library."""

from handlecheck.export.cpp.dialect import (
    Args,
    Code,
    Dialect,
    boolean,
    flag,
    listed,
    number,
    pointer,
    store,
)
from handlecheck.export.plan import Case
from handlespec import InputError
from handlespec.core.outcomes import ERROR, NULL, OK

_TYPES = {"uint8": "U8", "float16": "F16", "int32": "S32", "float32": "F32"}
_FACTS = {
    "size": "total_size()",
    "offset": "offset_first_element_in_bytes()",
    "rank": "num_dimensions()",
    "stride": "strides_in_bytes()[{dim}]",
}


def _description(args: Args) -> str:
    """The arguments of a TensorInfo. Only a view's needs a format."""
    if args["dtype"] not in _TYPES:
        raise InputError(f"this family has no data type {args['dtype']}")
    if not args["shape"]:
        raise InputError("Compute Library has no tensor of rank 0")
    element = "Format::" if args.get("format") else "1, DataType::"
    extents = listed(f"{extent}U" for extent in args["shape"])
    return f"TensorShape({extents}), {element}{_TYPES[args['dtype']]}"


class _Tensors(Dialect):
    def tensor(self, name: str) -> str:
        """A pointer to the ITensor."""
        return name

    def op_new(self, args: Args) -> Code:
        name, after = args["tensor"], []
        if args["dtype"]:
            alignment = f", {args['alignment']}" if args.get("alignment") else ""
            after = [f"{name}->allocator()->init(TensorInfo({_description(args)}){alignment});"]
        source = f"std::move(*{args['from']})" if args.get("from") else ""
        return Code(f"std::make_unique<Tensor>({source})", after=after, makes=name)

    def op_allocate(self, args: Args) -> Code:
        return Code(f"{args['tensor']}->allocator()->allocate()")

    def op_free(self, args: Args) -> Code:
        return Code(f"{args['tensor']}->allocator()->free()")

    def op_import(self, args: Args) -> Code:
        if args.get("owning"):
            raise InputError("owning=true needs the API of 18.05, and the test uses a later one")
        status = f"{args['tensor']}->allocator()->import_memory({pointer(args['address'])})"
        return Code(f"bool({status})", value={OK: "true", ERROR: "false"}.get)

    def op_map(self, args: Args) -> Code:
        return Code(f"{self.tensor(args['tensor'])}->buffer()")

    def op_resizable(self, args: Args) -> Code:
        return Code(f"{self.tensor(args['tensor'])}->info()->is_resizable()", value=flag)


class Allocator(_Tensors):
    template = "allocator.cpp"
    opening = (
        "Allocator allocator;",
        "auto manager = std::make_shared<MemoryManagerOnDemand>(",
        "    std::make_shared<BlobLifetimeManager>(), std::make_shared<PoolManager>());",
        "MemoryGroup group(manager);",
    )

    def op_move(self, args: Args) -> Code:
        return Code(f"*{args['tensor']} = std::move(*{args['from']})")

    def op_subtensor(self, args: Args) -> Code:
        info = self.fresh("info")
        view = f"*{args['parent']}->allocator(), Coordinates({listed(args['coords'])}), {info}"
        declared = f"TensorInfo {info}({_description(args)});"
        return Code(f"{args['tensor']}->allocator()->init({view})", [declared])

    def op_manage(self, args: Args) -> Code:
        return Code(f"group.manage({args['tensor']}.get())")

    def op_populate(self, args: Args) -> Code:
        return Code("manager->populate(allocator, 1)")

    def op_acquire(self, args: Args) -> Code:
        return Code("group.acquire()")

    def op_release(self, args: Args) -> Code:
        return Code("group.release()")

    def op_map(self, args: Args) -> Code:
        return (
            super().op_map(args)._replace(alignment=f"{args['tensor']}->allocator()->alignment()")
        )

    def op_lock(self, args: Args) -> Code:
        return self.op_map(args)._replace(expression=f"Lock(*{args['tensor']}->allocator())")

    def op_info(self, args: Args) -> Code:
        fact = _FACTS[args["fact"]].format(dim=args["dim"])
        return Code(f"{args['tensor']}->info()->{fact}", value=number)

    def _element(self, args: Args) -> str:
        return f"{args['tensor']}->ptr_to_element(Coordinates({listed(args['at'])}))"

    def op_read(self, args: Args) -> Code:
        out = self.fresh("out")
        copy = f"Load({out}, {self._element(args)})"
        return Code(copy, [f"Bytes {out}({args['size']});"], bytes_at=f"{out}.data()")

    def op_write(self, args: Args) -> Code:
        return store(self._element(args), args["data"])


class Aux(_Tensors):
    template = "auxiliary.cpp"
    opening = ("ITensorPack pack;",)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        #: The description that was passed to each handler.
        self._passed: dict[str, str] = {}
        self._named_later = {
            (c.due or "").split()[0] for c in case.checks if " freed" in str(c.due)
        }

    def tensor(self, name: str) -> str:
        return f"{name}->get()" if name[0] == "a" else f"{name}.get()"

    def _remembering(self, code: Code) -> Code:
        """Keeps the address of an object that the pack will hold after its death."""
        if (name := code.makes) not in self._named_later:
            return code
        kept = f"const ITensor* {name}Address = {self.tensor(name)};"
        return code._replace(after=[*code.after, kept])

    def _handler(self, args: Args, arguments: str, *flags: str) -> Code:
        before = []
        if shared := args["info"]:
            info = self._passed.get(shared, f"{shared}->allocator()->info()")
        else:
            info = self.fresh("info")
            before = [f"TensorInfo {info}({_description(args)});"]
        self._passed[args["handler"]] = info
        # The last flag is newer than 23.11, so those at their defaults are left out.
        given = max((at + 1 for at, name in enumerate(flags) if args[name]), default=0)
        words = [arguments.format(info), *(f"/*{f}*/ {boolean(args[f])}" for f in flags[:given])]
        made = f"std::make_unique<cpu::CpuAuxTensorHandler>({listed(words)})"
        return self._remembering(Code(made, before, makes=args["handler"]))

    def op_new(self, args: Args) -> Code:
        return self._remembering(super().op_new(args))

    def op_handler(self, args: Args) -> Code:
        flags = "pack_inject", "bypass_alloc", "bypass_import"
        return self._handler(args, f"{args['slot']}, {{}}, pack", *flags)

    def op_wrap(self, args: Args) -> Code:
        return self._handler(args, f"{{}}, *{self.tensor(args['source'])}", "bypass_import")

    def op_add(self, args: Args) -> Code:
        method = "add_const_tensor" if args["const"] else "add_tensor"
        return Code(f"pack.{method}({args['slot']}, {self.tensor(args['tensor'])})")

    def op_remove(self, args: Args) -> Code:
        return Code(f"pack.remove_tensor({args['slot']})")

    def op_get(self, args: Args) -> Code:
        def packed(outcome: str) -> str | None:
            name, _, freed = outcome.partition(" ")
            if not name[1:].isdigit():
                return "nullptr" if outcome == NULL else None
            return f"{name}Address" if freed else self.tensor(name)

        method = "get_const_tensor" if args["const"] else "get_tensor"
        return Code(f"pack.{method}({args['slot']})", value=packed)
