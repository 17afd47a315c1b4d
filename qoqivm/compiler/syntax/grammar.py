"""The grammar, in the notation of `rules`.

Invariant: it is LALR(1) with no conflict. The tokens that begin with `@` come from the
`filter`, which settles what one token of lookahead cannot. After a change here, run
`python tools/parser_tables.py`.
"""

from functools import partial

from qoqivm.compiler.syntax import build, literals, modifiers
from qoqivm.compiler.syntax import nodes as n
from qoqivm.compiler.syntax.rules import Rules, appended

INFIX = [
    ("nonassoc", ".. ..="),
    ("left", "||"),
    ("left", "&&"),
    ("left", "== !="),
    ("left", "< <= > >="),
    ("left", "|>"),
    ("left", "??"),
    ("left", "|"),
    ("left", "^"),
    ("left", "&"),
    ("left", "<< >>"),
    ("left", "+ -"),
    ("left", "* / %"),
]
# Loosest first.
PRECEDENCE = [("right", "lambda"), *INFIX, ("right", "prefix"), ("left", "is as")]
# The lists in braces that the parser can take up again after an error.
RESUMABLE = ("block", "cases", "wait_cases", "methods", "fields")

rule = Rules()

rule("start : @module declarations")
for braces in RESUMABLE:
    rule(f"start : @{braces} {braces}")

# Declarations

rule.repeated("declarations", "declaration")
rule("declarations : declarations ;")
rule("declaration : modifiers? function", modifiers.free_function)
rule("declaration : modifiers? definition", modifiers.definition)
rule("declaration : import path ;", partial(n.Import, alias=None, names=None))
rule("declaration : import path as NAME ;", partial(n.Import, names=None))
rule("declaration : import path . { names } ;", lambda s, p, names: n.Import(s, p, None, names))
rule(
    "declaration : impl generics? type methods", lambda s, g, *own: modifiers.impl(s, g, None, *own)
)
rule("declaration : impl generics? named_type for type methods", modifiers.impl)
rule("definition : const NAME annotation? = expr ;", n.ConstDecl)
rule("definition : struct NAME generics? fields", build.struct)
rule("definition : struct NAME generics? ;", build.opaque_struct)
rule("definition : enum NAME generics? { variants? }", build.enum)
rule("definition : trait NAME generics? methods", build.trait)
rule.listed("names", "NAME")
rule.separated("path", "NAME", ".")

rule.separated("modifiers", "modifier", "")
for word in ("pub", "priv", "step", "static", "migrate", "native", "world"):
    rule(f"modifier : ${word}", n.Name)

rule("function : signature clauses block", build.function)
rule("function : signature clauses ;", lambda s, head, how: build.function(s, head, how, None))
rule("function : signature = LITERAL ;", build.native_function)
rule("signature : fn member_name generics? ( parameters? ) result?", build.signature)
rule("clauses : time_limit? queue? compensation?", lambda _, *clauses: clauses)
rule("time_limit : within expr")
rule("queue : by NAME")
rule("compensation : undo path")
rule("result : -> type")
rule.listed("parameters", "parameter")
rule("parameter : NAME annotation initial?", n.Parameter)
rule("annotation : : type")
rule("initial : = expr")
rule("member_name : NAME")
rule("member_name : KEYWORD")

rule("generics : @< type_parameters >")
rule.listed("type_parameters", "type_parameter")
rule("type_parameter : NAME", lambda s, name: n.TypeParameter(s, name, []))
rule("type_parameter : NAME : bounds", n.TypeParameter)
rule.separated("bounds", "named_type", "+")

rule("methods : { method_list }")
rule.repeated("method_list", "method")
rule("method_list : method_list ;")
rule("method : modifiers? function", modifiers.method)

rule("fields : { field_list }")
rule("fields : { field_list field }", appended)
rule.repeated("field_list", "field ;")
rule("field_list : field_list field ,", appended)
rule("field : pub? member_name annotation initial?", partial(n.Field, private=False))
rule("field : priv member_name annotation initial?", partial(n.Field, private=True))

rule.listed("variants", "variant")
rule("variant : NAME", lambda s, name: n.Variant(s, name, None, None))
rule("variant : NAME ( types )", lambda s, name, items: n.Variant(s, name, items, None))
rule("variant : NAME fields", lambda s, name, fields: n.Variant(s, name, None, fields))

# Types

rule("type : plain_type")
rule("type : fn ( types? ) result?", lambda s, given, gives: n.FunctionType(s, given or [], gives))
rule("plain_type : named_type")
rule("plain_type : plain_type ?", n.OptionalType)
rule("plain_type : array_type")
rule("plain_type : ( types )", build.grouped(n.TupleType))
rule("array_type : [ type ]", n.ArrayType)
rule("named_type : path", lambda s, path: n.NamedType(s, path, []))
rule("named_type : generic_type")
rule("generic_type : path @< types >", n.NamedType)
rule.listed("types", "type")

# Statements

rule("block : { statements expr? }", build.block)
rule.repeated("statements", "statement")
rule("statements : statements ;", build.value_dropped)
rule("statement : simple ;")
rule("statement : expr ;", n.ExprStatement)
rule("statement : compound")
rule("statement : defer statement", build.defer)
rule("compound : block")
rule("compound : @statement choice")
rule("compound : while expr block", n.While)
rule("compound : for binding in expr block", lambda s, *loop: n.For(s, None, *loop))
rule("compound : for NAME , binding in expr block", n.For)
rule("simple : let binding annotation? = expr", partial(n.Let, constant=False))
rule("simple : const binding annotation? = expr", partial(n.Let, constant=True))
for sign in ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="):
    rule(f"simple : expr ${sign} expr", build.assignment)
rule("simple : expr $++", build.count)
rule("simple : expr $--", build.count)
rule("simple : return expr?", n.Return)
rule("simple : break", n.Break)
rule("simple : continue", n.Continue)
rule("simple : stage NAME", n.Stage)
rule("binding : NAME")
rule("binding : ( bindings )", build.grouped(n.TupleBinding))
rule.listed("bindings", "binding")

# Choices: statements and values alike

rule("choice : branches otherwise?", n.If)
rule("choice : match expr cases", n.Match)
rule("choice : wait match wait_cases", n.WaitMatch)
rule.separated("branches", "branch", "else")
rule("branch : if expr block", n.Branch)
rule("otherwise : else block")

for kind, case in (("case", n.Case), ("wait_case", build.wait_case)):
    rule(f"{kind}s : {{ {kind}_list }}")
    rule(f"{kind}s : {{ {kind}_list last_{kind} }}", appended)
    rule.repeated(f"{kind}_list", f"ended_{kind}")
    rule(f"ended_{kind} : {kind}_head guard? : ended_body", case)
    rule(f"last_{kind} : {kind}_head guard? : body", case)
rule("case_head : case pattern")
rule("case_head : default", n.WildcardPattern)
rule("wait_case_head : case expr", lambda _, waitable: (waitable, None, None))
rule("wait_case_head : case let binding = expr", lambda _, name, waitable: (waitable, name, None))
rule("wait_case_head : case expr @is pattern", lambda _, waitable, fit: (waitable, None, fit))
rule("guard : if expr")
rule("ended_body : body ;")
rule("ended_body : body ,")
rule("ended_body : compound ;?", build.body)
rule("ended_body : compound ,", build.body)
rule("body : expr")
rule("body : simple", build.body)

# Expressions

rule("expr : operand")
for _, signs in INFIX:
    for sign in signs.split():
        rule(f"expr : expr ${sign} expr", build.binary)
for sign in ("-", "!", "~"):
    rule(f"expr : ${sign} expr", build.unary, level="prefix")
rule("expr : expr is single_pattern", n.Is)
rule("expr : expr as type", n.As)
rule("expr : wait operand", n.Wait)
rule("expr : lambda_head -> expr", build.arrow, level="lambda")
rule("expr : lambda_head -> block", build.arrow)
rule("lambda_head : NAME", lambda s, name: [n.Parameter(s, name, None, None)])
rule("lambda_head : @( lambda_parameters? )")
rule.listed("lambda_parameters", "lambda_parameter")
rule("lambda_parameter : NAME annotation?", partial(n.Parameter, default=None))

rule("operand : NAME")
rule("operand : LITERAL")
rule("operand : string")
rule("operand : choice")
rule("operand : @value block")
rule("operand : ( exprs )", build.grouped(n.TupleLiteral))
rule("operand : [ exprs? ]", lambda s, items: n.ArrayLiteral(s, items or []))
rule("operand : @dict entries? }", lambda s, entries: n.DictLiteral(s, entries or []))
rule("operand : fn ( lambda_parameters? ) result? block", build.closure)
rule("operand : operand @struct field_values? }", build.struct_literal)
rule("operand : operand @arguments types >", n.Specialized)
rule("operand : operand ( exprs? )", lambda s, target, given: n.Call(s, target, given or []))
rule("operand : operand . NAME", partial(n.Member, optional=False))
rule("operand : operand ?. NAME", partial(n.Member, optional=True))
rule("operand : operand [ expr ]", build.index)
rule("operand : operand [ expr .. ]", lambda s, of, low: n.Slice(s, of, low, None, False))
rule("operand : operand [ .. expr? ]", lambda s, of, high: n.Slice(s, of, None, high, False))
rule("operand : operand [ ..= expr ]", lambda s, of, high: n.Slice(s, of, None, high, True))
rule("operand : operand ?", n.Try)
rule("operand : operand !", n.Force)
rule.listed("exprs", "expr")
rule.listed("entries", "entry")
rule("entry : expr : expr", lambda _, key, value: (key, value))
rule.listed("field_values", "field_value")
rule("field_value : member_name : expr", n.FieldValue)
rule("field_value : NAME", lambda s, name: n.FieldValue(s, name, n.Name(s, name.text)))
rule("string : QUOTE string_parts UNQUOTE", lambda s, q, parts, _: literals.string(s, q, parts))
rule.repeated("string_parts", "TEXT")
rule("string_parts : string_parts HOLE expr FILLED", lambda s, to, _, e, __: appended(s, to, e))

# Patterns

rule("pattern : alternatives", build.grouped(n.OrPattern))
rule.separated("alternatives", "alternative", "|")
rule("alternative : single_pattern")
rule("alternative : atom .. atom", partial(n.RangePattern, inclusive=False))
rule("alternative : atom ..= atom", partial(n.RangePattern, inclusive=True))
rule("single_pattern : atom", build.name_or_wildcard)
rule("single_pattern : path ( patterns? )", lambda s, p, items: n.VariantPattern(s, p, items or []))
rule("single_pattern : path @struct field_patterns? }", build.struct_pattern)
rule("single_pattern : ( patterns )", build.grouped(n.TuplePattern))
rule("single_pattern : array_type", n.TypePattern)
rule("single_pattern : generic_type", n.TypePattern)
rule("single_pattern : optional_type", n.TypePattern)
rule("optional_type : named_type ?", n.OptionalType)
rule("optional_type : array_type ?", n.OptionalType)
rule("atom : path", n.NamePattern)
rule("atom : LITERAL", build.literal_pattern)
rule("atom : string", build.literal_pattern)
rule("atom : $- LITERAL", lambda s, *signed: build.literal_pattern(s, build.unary(s, *signed)))
rule.listed("patterns", "pattern")
rule.listed("field_patterns", "field_pattern")
rule("field_pattern : member_name : pattern", n.FieldPattern)
rule("field_pattern : NAME", lambda s, name: n.FieldPattern(s, name, n.NamePattern(s, [name])))
