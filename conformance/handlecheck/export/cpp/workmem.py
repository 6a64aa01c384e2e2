"""The workmem family as calls on Arm NN's WorkingMemHandle."""

from collections.abc import Callable, Iterable

from handlecheck.export.cpp.armnn import ArmnnDialect, memory_source, tensor_info
from handlecheck.export.cpp.dialect import Args, Code, boolean, flag, listed, number
from handlespec.core.outcomes import OK, WORDS


def _slots(slots: Iterable[object]) -> str:
    return listed(f"{{{str(slot).replace(':', ', ')}}}" for slot in slots)


def _list_of(container: str, write: Callable[[list[str]], str]) -> Callable[[str], str | None]:
    def value(outcome: str) -> str | None:
        if outcome in WORDS or " " in outcome:
            return f"{container}{{}}" if outcome == OK else None
        return f"{container}{{{write(outcome.split(','))}}}"

    return value


def _connections(args: Args) -> str:
    method = "GetInputConnections" if args["side"] == "input" else "GetOutputConnection"
    return f"{args['memory']}->{method}({args['id']})"


def _message(outcome: str) -> str | None:
    if outcome.count(",") != 2:
        return '""' if outcome == OK else None
    fault, side, binding = outcome.split(",")
    return f'"{fault.title()} {side.title()} LayerBindingId: {binding}"'


class Workmem(ArmnnDialect):
    template = "workmem.cpp"
    opening = ("Layout layout;",)
    freed_twice = "layout.FreedTwice()"
    leaked = "layout.Held() > 0"
    unusable = "layout.Unusable({address}, {size})"
    #: Whether the last `allocate` left a block set to fail.
    _failing = False

    def owner(self, name: str) -> str:
        return name if name[0] == "w" else ""  # The layout keeps the rest.

    def op_new(self, args: Args) -> Code:
        managed = boolean(args["kind"] == "managed")
        return Code(f"layout.NewHandle({tensor_info(args)}, {managed})", makes=args["handle"])

    def op_layer(self, args: Args) -> Code:
        return Code(f"layout.AddLayer({{{listed(args['in'])}}}, {{{listed(args['out'])}}})")

    def op_input(self, args: Args) -> Code:
        return Code(f"layout.inputs.push_back({{{args['id']}, {{{_slots(args['reads'])}}}}})")

    def op_output(self, args: Args) -> Code:
        fields = f"{{{listed(args['ids'])}}}, {_slots([args['from']])}, {{{_slots(args['reads'])}}}"
        return Code(f"layout.outputs.push_back({{{fields}}})")

    def op_block(self, args: Args) -> Code:
        return Code(f"layout.AddBlock({args['size']}, {memory_source(args)})", makes=args["block"])

    def op_place(self, args: Args) -> Code:
        return Code(f"layout.AddPlace({args['block']}, {args['offset']})")

    def op_construct(self, args: Args) -> Code:
        lists = f"{{{listed(args['managed'])}}}, {{{listed(args['unmanaged'])}}}"
        return Code(f"layout.Construct({lists})", makes=args["memory"])

    def op_allocate(self, args: Args) -> Code:
        failing = args["fail"]
        before = [f"layout.FailAt({failing or 'nullptr'});"] if failing or self._failing else []
        self._failing = bool(failing)
        return Code(f"{args['object']}->Allocate()", before)

    def op_free(self, args: Args) -> Code:
        return Code(f"{args['memory']}->Free()")

    def op_is_allocated(self, args: Args) -> Code:
        return Code(f"{args['memory']}->IsAllocated()", value=flag)

    def op_held(self, args: Args) -> Code:
        return Code("layout.Held()", value=number)

    def op_handle(self, args: Args) -> Code:
        found = f"{args['memory']}->Get{args['side'].title()}Handle({args['id']})"
        return Code(found, value=lambda outcome: outcome if outcome[1:].isdigit() else None)

    def op_connections(self, args: Args) -> Code:
        found = f"layout.SlotsOf(*{args['memory']}, {_connections(args)})"
        return Code(found, value=_list_of("Slots", _slots))

    def op_swap(self, args: Args) -> Code:
        return Code(f"Swap({_connections(args)}, {args['handle']})")

    def op_slots(self, args: Args) -> Code:
        method = "GetWorkingMemDescriptorAt" if args["by"] == "index" else "GetWorkingMemDescriptor"
        side = "m_Inputs" if args["side"] == "in" else "m_Outputs"
        found = f"{args['memory']}->{method}({args['layer']}u).{side}"
        return Code(found, value=_list_of("Handles", listed))

    def op_validate(self, args: Args) -> Code:
        return Code(f"layout.Validate(*{args['memory']}, {{{listed(args['ids'])}}})")

    def op_complaint(self, args: Args) -> Code:
        return Code("layout.complaint", value=_message)

    def op_sync(self, args: Args) -> Code:
        return Code(f"Synced(*{args['memory']})", value=_list_of("HandleSet", listed))
