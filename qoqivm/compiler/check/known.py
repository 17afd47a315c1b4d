"""The names in the library that the language itself depends on."""

RESULT = "std.result.Result"
DICT = "std.dict.Dict"
MAP = "std.map.Map"
SET = "std.set.Set"
RANGE = "std.range.Range"
DATE = "std.time.Date"
TASK = "std.task.Task"
WAITABLE = "std.task.Waitable"
FLOW = "std.flow.Flow"
INBOX = "std.flow.Inbox"
INSTANCE = "std.flow.Instance"
REQUEST = "std.flow.Request"
SETTLED = "std.flow.Settled"
COLLECTIONS = (DICT, MAP, SET)
ARGUMENTS = "std.os.args"  # it may be written without `()`
EQUAL = "std.ops.Equal"
ORDERED = "std.ops.Ordered"
SHOW = "std.ops.Show"

_ALWAYS_IN_SCOPE = {
    "core": "print println toString panic",
    "result": "Result Failure Ok Err",
    "dict": "Dict",
    "map": "Map",
    "set": "Set",
    "range": "Range",
    "time": "Duration Date",
    "task": "Task Channel Waitable",
    "flow": "Flow Inbox Instance Cancelled Settled Done Unknown",
    "json": "Json",
    "sql": "Value Row",
    "http": "Method",
    "ops": "Equal Ordered Show Add Subtract Multiply Divide Iterable Indexed IndexedSet",
}

# The std module that declares each name that is always in scope.
PRELUDE = {name: module for module, names in _ALWAYS_IN_SCOPE.items() for name in names.split()}

# The std modules that hold each built-in type's methods, loaded in this order until one is found.
METHOD_MODULES = {
    "Int": ("math", "time", "ops"),
    "Float": ("math", "time", "ops"),
    "Bool": ("core", "ops"),
    "String": ("string", "ops"),
    "Array": ("arrays", "ops"),
    "Optional": ("optional",),
}

# The trait and the method behind each arithmetic operator.
OPERATOR_TRAITS = {
    "+": ("Add", "plus"),
    "-": ("Subtract", "minus"),
    "*": ("Multiply", "times"),
    "/": ("Divide", "dividedBy"),
}

# The methods that the VM itself carries out for values that have none of their own.
BUILT_IN_METHODS = {"show": "Show", "equals": "Equal", "compare": "Ordered"}

# The methods that syntax calls without naming them.
IMPLICIT_METHODS = (
    *BUILT_IN_METHODS,
    *(method for _, method in OPERATOR_TRAITS.values()),
    "iterate",
    "at",
    "put",
)

# These read as fields too: `date.year` is `date.year()`.
DATE_PARTS = ("year", "month", "day", "hour", "minute", "second", "weekday")

# A call into one of these may let other tasks run.
SUSPENDING_MODULES = ("std.task", "std.flow", "std.http", "std.sql", "std.io", "std.os")

# A constant may call into these, but for the functions that read the clock.
PURE_MODULES = tuple(
    f"std.{name}"
    for name in ("math", "string", "arrays", "dict", "map", "set", "range", "time", "regex")
)
IMPURE_FUNCTIONS = tuple(
    f"std.time.{name}" for name in ("now", "since", "after", "until", "Duration.fromNow")
)
